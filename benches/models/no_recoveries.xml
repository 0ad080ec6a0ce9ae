<root BTCPP_format="4">
  <BehaviorTree ID="NoRecoveries">
    <PipelineSequence>
      <RateController hz="1">
        <ComputePathToPose goal="{goal}" path="{path}"/>
      </RateController>
      <FollowPath path="{path}"/>
    </PipelineSequence>
  </BehaviorTree>
</root>
