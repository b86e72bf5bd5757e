add_library(warpstring_scheduler STATIC
  active_job.cc batch.cc batcher.cc client_quota.cc clock.cc crew.cc planner.cc queue_room.cc
  queues.cc router.cc scheduler.cc)
target_link_libraries(warpstring_scheduler PUBLIC
  warpstring_cpu_backend absl::flat_hash_map absl::hash absl::time Threads::Threads)
