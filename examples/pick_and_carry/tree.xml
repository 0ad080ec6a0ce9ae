<?xml version="1.0" encoding="UTF-8"?>
<!-- Fetches three parts from a shelf to a table, and recharges when the battery is low. See leaves.pars. -->
<root BTCPP_format="4" main_tree_to_execute="Shift">
  <BehaviorTree ID="Shift">
    <Sequence name="Shift">
      <Script code="parts := 0"/>
      <Repeat name="Orders" num_cycles="3">
        <Sequence name="Order">
          <Fallback name="KeepCharged">
            <IsCharged level="0.5"/>
            <SubTree ID="Recharge" dock="{dock}"/>
          </Fallback>
          <RetryUntilSuccessful name="Fetch" num_attempts="2">
            <Sequence name="Trip">
              <GoTo name="ToShelf" goal="{shelf}"/>
              <RetryUntilSuccessful name="Grasp" num_attempts="2">
                <Pick/>
              </RetryUntilSuccessful>
              <ReactiveSequence name="Carry">
                <IsHolding/>
                <GoTo name="ToTable" goal="{table}"/>
              </ReactiveSequence>
            </Sequence>
          </RetryUntilSuccessful>
          <Place _onSuccess="parts += 1"/>
        </Sequence>
      </Repeat>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Recharge">
    <Sequence name="Docking">
      <Timeout name="DockInTime" msec="30000">
        <GoTo name="ToDock" goal="{dock}"/>
      </Timeout>
      <Charge level="0.95"/>
    </Sequence>
  </BehaviorTree>

  <TreeNodesModel>
    <Action ID="GoTo"><input_port name="goal"/></Action>
    <Action ID="Pick"/>
    <Action ID="Place"/>
    <Action ID="Charge"><input_port name="level"/></Action>
    <Condition ID="IsCharged"><input_port name="level"/></Condition>
    <Condition ID="IsHolding"/>
  </TreeNodesModel>
</root>
