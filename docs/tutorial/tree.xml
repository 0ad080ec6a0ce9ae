<!-- Plans once a second while it drives. After a failure it tries the next recovery, and starts again. -->
<root BTCPP_format="4">
  <BehaviorTree ID="Deliver">
    <RecoveryNode name="Navigate" number_of_retries="6">
      <PipelineSequence name="PlanAndDrive">
        <RateController hz="1">
          <ComputePathToPose goal="{goal}" path="{path}"/>
        </RateController>
        <FollowPath path="{path}"/>
      </PipelineSequence>
      <RoundRobin name="Recover">
        <ClearEntireCostmap service_name="local_costmap/clear_entirely_local_costmap"/>
        <Spin spin_dist="1.57"/>
        <BackUp backup_dist="0.3" backup_speed="0.15"/>
      </RoundRobin>
    </RecoveryNode>
  </BehaviorTree>
</root>
