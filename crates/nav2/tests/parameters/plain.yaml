# A small robot with Pure Pursuit and one laser.
controller_server:
  ros__parameters:
    controller_frequency: 20.0
    failure_tolerance: 0.3
    controller_plugins: [FollowPath]
    goal_checker:
      plugin: nav2_controller::SimpleGoalChecker
      xy_goal_tolerance: 0.15
    FollowPath:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 0.4  # The top speed.
      lookahead_dist: 0.7

planner_server:
  ros__parameters:
    GridBased: {plugin: "nav2_navfn_planner::NavfnPlanner", allow_unknown: false}

local_costmap:
  local_costmap:
    ros__parameters:
      rolling_window: true
      width: 4
      robot_radius: 0.25
      plugins: [voxels, inflation]
      voxels:
        plugin: nav2_costmap_2d::VoxelLayer
        observation_sources: front
        front: {max_obstacle_height: 2.0, clearing: true, obstacle_max_range: 2.0}
      inflation:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.45

global_costmap:
  global_costmap:
    ros__parameters:
      robot_radius: 0.3
      obstacle_layer:
        observation_sources: scan
        scan:
          max_obstacle_height: 2.0
          clearing: true
          raytrace_max_range: 3.5
      inflation_layer:
        inflation_radius: 0.6

velocity_smoother:
  ros__parameters:
    max_velocity: [0.45, 0.0, 1.5]
