# Prometheus alerting rules. Each takes one scrape job to be one installation.
groups:
  - name: deepcf
    rules:
      - alert: DeepCFModelStale
        expr: max by (job) (deepcf_model_age_seconds) > 3 * 86400
        for: 1h
        annotations:
          summary: The served model is over three days old.
          description: >-
            No events have arrived, trainings fail, or their models are refused.
            See `deepcf jobs list` and `deepcf models list`.

      - alert: DeepCFModelNotServed
        expr: deepcf_active_model_served == 0
        for: 15m
        annotations:
          summary: A server has not loaded the active model.
          description: The dashboard's overview and that server's log give the reason.

      - alert: DeepCFWorkerSilent
        expr: max by (job) (deepcf_workers) == 0
        for: 10m
        annotations:
          summary: No worker is answering, so nothing is retrained.
          description: Start `deepcf worker`, or read its log.

      - alert: DeepCFFallbackShareHigh
        expr: >-
          sum by (job) (rate(deepcf_lists_total{source="trending"}[30m]))
          / (sum by (job) (rate(deepcf_lists_total{source=~"trending|model"}[30m])) > 0.05)
          > 0.8
        for: 30m
        annotations:
          summary: Over 80% of the lists are trending items, and not the model's.
          description: Check that lists are asked for with the same user ids as events are sent with.

      - alert: DeepCFUnknownEventTypes
        expr: max by (job) (deepcf_types_without_role) > 0
        for: 15m
        annotations:
          summary: Some events do not count, because their type has no role.
          description: See `deepcf types list`, and give each a role with `deepcf types set`.

      - alert: DeepCFDiskNearlyFull
        expr: deepcf_disk_free_bytes / deepcf_disk_size_bytes < 0.1
        for: 5m
        annotations:
          summary: Less than a tenth of the disk that holds DEEPCF_HOME is free.
          description: Enlarge it, or lower DEEPCF_RETAIN_DAYS or DEEPCF_KEEP_CHECKPOINTS.

      - alert: DeepCFDatabaseDown
        expr: deepcf_database_up == 0
        for: 2m
        annotations:
          summary: A server cannot reach the database.
          description: It refuses events and lists until the database answers.
