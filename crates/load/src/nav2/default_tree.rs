//! The tree of a mission that names none. It acts as the default tree of Nav2 does in each distribution.

use pars::Source;
use vipars_tree::Distro;

const PLAN: &str = r#"<ComputePathToPose goal="{goal}" path="{path}" error_code_id="{planner_error}"/>"#;

/// Rolling keeps a valid path once less than 4 m of it are left.
const KEEP_PATH: &str = r#"<Sequence name="KeepPath">
                <Inverter name="SameGoal"><GlobalUpdatedGoal/></Inverter>
                <IsGoalNearby path="{path}" proximity_threshold="4"/>
                <ValidatePath path="{path}"/>
              </Sequence>"#;

pub(super) fn source(distro: Distro) -> Source {
    // Humble has no error codes, and recovers from every failure.
    let gate = |text: &'static str| if distro == Distro::Humble { "" } else { text };
    let planner = gate(r#"<WouldAPlannerRecoveryHelp error_code="{planner_error}"/>"#);
    let controller = gate(r#"<WouldAControllerRecoveryHelp error_code="{controller_error}"/>"#);
    let (either, backup_speed) = match distro {
        Distro::Humble => (String::new(), 0.05),
        _ => (format!(r#"<Fallback name="MayRecover">{controller}{planner}</Fallback>"#), 0.15),
    };
    let plan = match distro {
        Distro::Rolling => format!(
            "<Fallback name=\"PlanIfNeeded\">\n              {KEEP_PATH}\n              {PLAN}\n            </Fallback>"
        ),
        _ => PLAN.into(),
    };
    let text = format!(
        r#"<root BTCPP_format="4">
  <BehaviorTree ID="Default">
    <RecoveryNode name="Navigate" number_of_retries="6">
      <PipelineSequence name="PlanAndFollow">
        <RateController name="EverySecond" hz="1">
          <RecoveryNode name="Plan" number_of_retries="1">
            {plan}
            <Sequence name="HelpPlanner">
              {planner}
              <ClearEntireCostmap name="ClearForPlanner" service_name="global_costmap"/>
            </Sequence>
          </RecoveryNode>
        </RateController>
        <RecoveryNode name="Drive" number_of_retries="1">
          <FollowPath path="{{path}}" error_code_id="{{controller_error}}"/>
          <Sequence name="HelpController">
            {controller}
            <ClearEntireCostmap name="ClearForController" service_name="local_costmap"/>
          </Sequence>
        </RecoveryNode>
      </PipelineSequence>
      <Sequence name="Recover">
        {either}
        <RoundRobin name="NextRecovery">
          <Sequence name="ClearBoth">
            <ClearEntireCostmap name="ClearLocal" service_name="local_costmap"/>
            <ClearEntireCostmap name="ClearGlobal" service_name="global_costmap"/>
          </Sequence>
          <Spin spin_dist="1.57"/>
          <Wait wait_duration="5"/>
          <BackUp backup_dist="0.3" backup_speed="{backup_speed}"/>
        </RoundRobin>
      </Sequence>
    </RecoveryNode>
  </BehaviorTree>
</root>
"#
    );
    Source { name: format!("{}nav2_default_{distro}.xml", crate::BUILT_IN), text }
}
