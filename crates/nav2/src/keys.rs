//! What is known of Nav2's keys, from Humble to Rolling, beyond the params that the library declares.

/// The keys that lie directly in one server, plugin, critic or source. Each text has spaces between its keys.
pub(crate) struct Keys {
    /// The keys that give params, or [`FROM_LIBRARY`].
    pub modelled: &'static str,
    /// Groups inside it whose params have the same prefix, and are read by tables of their own.
    pub groups: &'static [&'static str],
    /// Keys that matter and have no param, each with the values for which the model is right all the same, as in
    /// `mode=last`, `gain=1..inf` or `method=1|2`.
    pub left_out: &'static str,
    /// Keys that cannot change a prediction, or that are read separately.
    pub others: &'static str,
}

/// Each param with the prefix has a key of the same name, unless the table lists that name among `others`.
pub(crate) const FROM_LIBRARY: &str = "*";

impl Keys {
    const fn new(modelled: &'static str, left_out: &'static str, others: &'static str) -> Self {
        Self { modelled, groups: &[], left_out, others }
    }

    pub fn left_out(&self) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
        self.left_out.split_whitespace().filter_map(|entry| entry.split_once('='))
    }
}

pub(crate) const CONTROLLER_SERVER: Keys = Keys::new(
    "failure_tolerance",
    "min_x_velocity_threshold=0..0.1 min_theta_velocity_threshold=0..0.1 publish_zero_velocity=true",
    "controller_frequency controller_plugins goal_checker_plugins goal_checker_plugin progress_checker_plugins \
     progress_checker_plugin path_handler_plugins min_y_velocity_threshold odom_duration search_window \
     current_goal_checker current_progress_checker",
);

pub(crate) const SIMPLE_GOAL_CHECKER: Keys = Keys::new(
    "xy_goal_tolerance yaw_goal_tolerance stateful path_length_tolerance",
    "symmetric_yaw_tolerance=false xy_goal_tolerance_buffer=0",
    "trans_stopped_velocity rot_stopped_velocity",
);

pub(crate) const PROGRESS_CHECKER: Keys =
    Keys::new("required_movement_radius movement_time_allowance", "", "required_movement_angle");

pub(crate) const PATH_HANDLER: Keys = Keys::new(
    "",
    "enforce_path_inversion=false enforce_path_rotation=false",
    "prune_distance max_robot_pose_search_dist inversion_xy_tolerance inversion_yaw_tolerance \
     minimum_rotation_angle reject_unit_path",
);

pub(crate) const SHIM: Keys =
    Keys::new(FROM_LIBRARY, "use_path_orientations=false", "enabled primary_controller closed_loop");

pub(crate) const PURE_PURSUIT: Keys = Keys::new(
    FROM_LIBRARY,
    "use_dynamic_window=false min_distance_to_obstacle=-inf..0 use_interpolation=true \
     use_approach_linear_velocity_scaling=true allow_obstacle_checking_beyond_goal=false",
    "max_linear_vel min_linear_vel max_angular_vel min_angular_vel max_linear_accel max_linear_decel \
     max_angular_decel use_cancel_deceleration cancel_deceleration",
);

pub(crate) const DWB: Keys = Keys {
    groups: &[
        "BaseObstacle",
        "ObstacleFootprint",
        "PathDist",
        "GoalDist",
        "PathAlign",
        "GoalAlign",
        "RotateToGoal",
        "Oscillation",
        "PreferForward",
        "Twirling",
    ],
    ..Keys::new(
        FROM_LIBRARY,
        "discretize_by_time=false limit_vel_cmd_in_traj=false prune_plan=true",
        "critics default_critic_namespaces short_circuit_trajectory_evaluation stateful time_granularity \
         include_last_point marker_lifetime sim_period path_length_tolerance",
    )
};

pub(crate) const DWB_CRITIC: Keys = Keys::new(FROM_LIBRARY, "aggregation_type=last", "enabled class");

pub(crate) const MPPI: Keys = Keys {
    groups: &[
        "AckermannConstraints",
        "ConstraintCritic",
        "CostCritic",
        "ObstaclesCritic",
        "GoalCritic",
        "GoalAngleCritic",
        "PathAlignCritic",
        "PathFollowCritic",
        "PathAngleCritic",
        "PreferForwardCritic",
        "TwirlingCritic",
        "VelocityDeadbandCritic",
    ],
    ..Keys::new(
        FROM_LIBRARY,
        "enforce_path_inversion=false open_loop=false model_delay_vx=0 model_delay_vy=0 model_delay_wz=0",
        "critics motion_model regenerate_noises max_robot_pose_search_dist reset_period inversion_xy_tolerance \
         inversion_yaw_tolerance sgf_order",
    )
};

pub(crate) const MPPI_CRITIC: Keys = Keys::new(
    FROM_LIBRARY,
    "use_path_orientations=false symmetric_yaw_tolerance=false cost_power=1 collision_cost=1000..inf",
    "enabled trajectory_point_step forward_preference inflation_layer_name inflation_radius cost_scaling_factor",
);

pub(crate) const PLANNER_SERVER: Keys =
    Keys::new("", "allow_partial_planning=false", "planner_plugins expected_planner_frequency");

pub(crate) const NAVFN: Keys = Keys::new(FROM_LIBRARY, "", "use_astar max_cycles_factor");

/// What both costmaps have beside their own keys.
pub(crate) const COSTMAP: Keys = Keys::new(
    "footprint_padding update_frequency",
    "trinary_costmap=true lethal_cost_threshold=100",
    "plugins filters footprint robot_radius rolling_window origin_x origin_y always_send_full_costmap \
     unknown_cost_value use_maximum clearable_layers observation_sources map_vis_z inscribed_obstacle_cost_value \
     subscribe_to_stamped_footprint map_subscribe_transient_local",
);

/// The global costmap takes its size and resolution from the map.
pub(crate) const GLOBAL_COSTMAP: Keys = Keys::new("track_unknown_space", "", "width height resolution");

pub(crate) const LOCAL_COSTMAP: Keys = Keys::new("width height resolution", "track_unknown_space=false", "");

pub(crate) const STATIC_LAYER: Keys = Keys::new(
    "",
    "footprint_clearing_enabled=false",
    "enabled map_subscribe_transient_local subscribe_to_updates restore_cleared_footprint",
);

pub(crate) const INFLATION_LAYER: Keys = Keys::new(
    "inflation_radius cost_scaling_factor",
    "inflate_unknown=false inflate_around_unknown=false custom_inscribed_radius=-inf..0",
    "enabled num_threads",
);

pub(crate) const OBSTACLE_LAYER: Keys = Keys::new(
    "",
    "combination_method=1|2 mark_threshold=0",
    "enabled observation_sources footprint_clearing_enabled min_obstacle_height max_obstacle_height origin_z \
     z_resolution z_voxels unknown_threshold tf_filter_tolerance",
);

pub(crate) const SOURCE: Keys = Keys::new(
    "",
    "observation_persistence=0 raytrace_min_range=0..0.3",
    "obstacle_max_range obstacle_min_range raytrace_max_range marking clearing data_type min_obstacle_height \
     max_obstacle_height inf_is_valid expected_update_rate transport_type",
);

pub(crate) const SMOOTHER: Keys = Keys::new(
    FROM_LIBRARY,
    "feedback=OPEN_LOOP smoothing_frequency=5..inf",
    "enabled odom_duration stamp_smoothed_velocity_with_smoothing_time",
);

pub(crate) const BEHAVIOR_SERVER: Keys = Keys::new(
    FROM_LIBRARY,
    "cycle_frequency=5..inf",
    "smoothed behavior_plugins recovery_plugins projection_time simulation_time_step cmd_vel_teleop",
);

/// Rolling's ramps, which add little to those of the velocity smoother.
pub(crate) const BEHAVIOR: Keys =
    Keys::new("", "acceleration_limit=1..inf deceleration_limit=-inf..-1 minimum_speed=0..0.15", "");

pub(crate) const WAYPOINT_FOLLOWER: Keys =
    Keys::new("stop_on_failure", "", "loop_rate waypoint_task_executor_plugin");

pub(crate) const WAIT_AT_WAYPOINT: Keys = Keys::new("", "", "enabled waypoint_pause_duration");

pub(crate) const MONITOR: Keys =
    Keys::new("", "", "enabled polygons observation_sources base_shift_correction");

pub(crate) const ZONE: Keys = Keys::new(
    "",
    "trigger_consecutive_points=1 release_consecutive_points=1",
    "enabled type action_type points radius min_points max_points slowdown_ratio linear_limit angular_limit \
     time_before_collision simulation_time_step polygon_subscribe_transient_local",
);

pub(crate) const AMCL: Keys = Keys::new(
    FROM_LIBRARY,
    "laser_model_type=likelihood_field recovery_alpha_fast=0 recovery_alpha_slow=0 resample_interval=1 \
     max_particles=500..inf laser_likelihood_max_dist=0.6..inf",
    "fitted min_particles z_short z_max lambda_short do_beamskip beam_skip_distance beam_skip_error_threshold \
     beam_skip_threshold pf_err pf_z laser_min_range save_pose_rate tf_broadcast set_initial_pose initial_pose \
     always_reset_initial_pose first_map_only first_map_only_ random_seed freespace_downsampling \
     initialize_at_saved_pose saved_pose_filepath",
);

/// Whether a key is about how the nodes talk, log or draw, and not about what the robot does.
pub(crate) fn is_plumbing(key: &str) -> bool {
    const PARTS: &str = "topic frame visualiz publish debug groot introspection qos timeout transform_tolerance \
                         use_sim_time stamped realtime bond_ autostart verbose log_level";
    key == "plugin" || PARTS.split_whitespace().any(|part| key.contains(part))
}

/// Whether Nav2 declares a number as an integer. It refuses `3.0` for one, and `3` for any other number.
pub(crate) fn is_integer(key: &str) -> bool {
    const INTEGERS: &str = "width height vx_samples vy_samples vtheta_samples time_steps batch_size iteration_count \
                            retry_attempt_limit cost_power offset_from_furthest mode near_collision_cost max_beams \
                            min_points max_points waypoint_pause_duration type";
    INTEGERS.split_whitespace().any(|integer| integer == key)
}

pub(crate) fn is_in_milliseconds(key: &str) -> bool {
    key == "waypoint_pause_duration"
}

/// The present name of a key that is often copied from ROS 1, or from before Humble.
pub(crate) fn renamed(key: &str) -> Option<&'static str> {
    match key {
        "obstacle_range" => Some("obstacle_max_range"),
        "raytrace_range" => Some("raytrace_max_range"),
        "max_allowed_time_to_collision" => Some("max_allowed_time_to_collision_up_to_carrot"),
        "vth_samples" => Some("vtheta_samples"),
        "twirling_cost_weight" => Some("cost_weight"),
        "twirling_cost_power" => Some("cost_power"),
        _ => None,
    }
}
