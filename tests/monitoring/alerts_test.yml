# For `promtool test rules`: each alert fires for a sick proxy, and none for a healthy one.
rule_files: [../../conf/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="mcring", instance="sick"}', values: 0x20}
      - {series: 'up{job="mcring", instance="well"}', values: 1x20}
      - {series: 'mcring_pool_members_up{instance="sick"}', values: 0x20}
      - {series: 'mcring_pool_members_up{instance="well"}', values: 2x20}
      - {series: 'mcring_server_up{instance="sick"}', values: 0x20}
      - {series: 'mcring_server_up{instance="well"}', values: 0x20}
      - {series: 'mcring_server_drained{instance="sick"}', values: 0x20}
      - {series: 'mcring_server_drained{instance="well"}', values: 1x20}
      - {series: 'mcring_server_ejections_total{instance="sick"}', values: 0+1x20}
      - {series: 'mcring_server_ejections_total{instance="well"}', values: 1x20}
      - {series: 'mcring_pool_errors_total{instance="sick"}', values: 0+5x20}
      - {series: 'mcring_pool_errors_total{instance="well"}', values: 0+1x20}
      - {series: 'mcring_pool_latency_seconds_count{instance="sick"}', values: 0+100x20}
      - {series: 'mcring_pool_latency_seconds_count{instance="well"}', values: 0+1000x20}
      - {series: 'mcring_pool_errors_total{instance="routed"}', values: 0+1x20}
      - {series: 'mcring_pool_latency_seconds_count{instance="routed"}', values: 0+1x20}
      - {series: 'mcring_pool_requests_total{instance="routed", command="get"}', values: 0+1000x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="sick", le="0.004096"}', values: 0x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="well", le="0.004096"}', values: 0+100x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="sick", le="0.131072"}', values: 0+100x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="well", le="0.131072"}', values: 0+100x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="sick", le="+Inf"}', values: 0+100x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="well", le="+Inf"}', values: 0+100x20}
      - {series: 'mcring_pool_latency_seconds_bucket{instance="sick", le="0.004096"}', values: 0x20}
      - {series: 'mcring_pool_latency_seconds_bucket{instance="well", le="0.004096"}', values: 0+100x20}
      - {series: 'mcring_pool_latency_seconds_bucket{instance="sick", le="0.131072"}', values: 0+100x20}
      - {series: 'mcring_pool_latency_seconds_bucket{instance="well", le="0.131072"}', values: 0+100x20}
      - {series: 'mcring_pool_latency_seconds_bucket{instance="sick", le="+Inf"}', values: 0+100x20}
      - {series: 'mcring_pool_latency_seconds_bucket{instance="well", le="+Inf"}', values: 0+100x20}
      - {series: 'mcring_pool_protection_lapses_total{instance="sick"}', values: 0x10 1x9}
      - {series: 'mcring_pool_protection_lapses_total{instance="well"}', values: 1x20}
      - {series: 'mcring_pool_trust_table_keys{instance="sick"}', values: 90x20}
      - {series: 'mcring_pool_trust_table_keys{instance="well"}', values: 10x20}
      - {series: 'mcring_pool_trust_table_limit_keys{instance="sick"}', values: 100x20}
      - {series: 'mcring_pool_trust_table_limit_keys{instance="well"}', values: 100x20}
      - {series: 'mcring_last_reload_succeeded{instance="sick"}', values: 0x20}
      - {series: 'mcring_last_reload_succeeded{instance="well"}', values: 1x20}
      - {series: 'mcring_buffer_memory_bytes{instance="sick"}', values: 90x20}
      - {series: 'mcring_buffer_memory_bytes{instance="well"}', values: 10x20}
      - {series: 'mcring_buffer_memory_limit_bytes{instance="sick"}', values: 100x20}
      - {series: 'mcring_buffer_memory_limit_bytes{instance="well"}', values: 100x20}
      - {series: 'mcring_clients{instance="sick"}', values: 90x20}
      - {series: 'mcring_clients{instance="well"}', values: 10x20}
      - {series: 'mcring_clients_limit{instance="sick"}', values: 100x20}
      - {series: 'mcring_clients_limit{instance="well"}', values: 100x20}
      - {series: 'mcring_pool_held_still{instance="sick"}', values: 1x20}
      - {series: 'mcring_pool_held_still{instance="well"}', values: 0x20}
      - {series: 'mcring_server_lacks_tokens{instance="sick"}', values: 1x20}
      - {series: 'mcring_server_lacks_tokens{instance="well"}', values: 0x20}
      - {series: 'mcring_state_save_failures_total{instance="sick"}', values: 0+1x20}
      - {series: 'mcring_state_save_failures_total{instance="well"}', values: 3x20}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples: [{labels: '{instance="sick"}', value: 16}]

  - name: only a failed server of a pool that is held still lacks failover
    interval: 1m
    input_series:
      - {series: 'mcring_pool_held_still{pool="shared"}', values: 1x20}
      - {series: 'mcring_pool_held_still{pool="alone"}', values: 0x20}
      - {series: 'mcring_server_up{pool="shared", server="failed"}', values: 0x20}
      - {series: 'mcring_server_up{pool="shared", server="drained"}', values: 0x20}
      - {series: 'mcring_server_drained{pool="shared", server="drained"}', values: 1x20}
      - {series: 'mcring_server_up{pool="shared", server="well"}', values: 1x20}
      - {series: 'mcring_server_up{pool="alone", server="failed"}', values: 0x20}
      - {series: 'mcring_server_up{pool="alone", server="new"}', values: 0x20}
      - {series: 'mcring_server_warming{pool="alone", server="new"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, pool, server) (ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="McringRingHeldStill", pool="shared"}', value: 1}
          - {labels: '{alertname="McringServerDownWithoutFailover", pool="shared", server="failed"}', value: 1}
          - {labels: '{alertname="McringServerDown", pool="shared", server="failed"}', value: 1}
          - {labels: '{alertname="McringServerDown", pool="alone", server="failed"}', value: 1}

  - name: a cluster's troubles fire only if they last
    interval: 1m
    input_series:
      - {series: 'mcring_pool_etcd_unreachable{pool="sick"}', values: 1x20}
      - {series: 'mcring_pool_etcd_unreachable{pool="brief"}', values: 0x18 1 0}
      - {series: 'mcring_pool_leaderless{pool="sick"}', values: 1x20}
      - {series: 'mcring_pool_leaderless{pool="brief"}', values: 0x18 1 0}
      - {series: 'mcring_pool_config_differs{pool="sick"}', values: 1x20}
      - {series: 'mcring_pool_config_differs{pool="brief"}', values: 0x18 1 0}
      - {series: 'mcring_pool_disputed_servers{pool="sick"}', values: 1x20}
      - {series: 'mcring_pool_disputed_servers{pool="brief"}', values: 0x18 1 0}
      - {series: 'mcring_pool_has_lease{pool="sick"}', values: 0x20}
      - {series: 'mcring_pool_has_lease{pool="brief"}', values: 1x18 0 1}
      - {series: 'mcring_pool_members_up{pool="sick"}', values: 2x20}
      - {series: 'mcring_pool_members_up{pool="brief"}', values: 2x20}
      - {series: 'mcring_pool_change_wait_seconds{pool="sick"}', values: 0+60x20}
      - {series: 'mcring_pool_change_wait_seconds{pool="brief"}', values: 5x20}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="McringLeaseLost", pool="sick"}', value: 1}
          - {labels: '{alertname="McringEtcdUnreachable", pool="sick"}', value: 1}
          - {labels: '{alertname="McringNoLeader", pool="sick"}', value: 1}
          - {labels: '{alertname="McringChangeStuck", pool="sick"}', value: 1}
          - {labels: '{alertname="McringProxyConfigDiffers", pool="sick"}', value: 1}
          - {labels: '{alertname="McringProxyDisagrees", pool="sick"}', value: 1}

  - name: an entry with only routes is not down, nor is a server that waits to join
    interval: 1m
    input_series:
      - {series: 'mcring_pool_members_up{pool="routes"}', values: 0x20}
      - {series: 'mcring_pool_has_lease{pool="routes"}', values: 0x20}
      - {series: 'mcring_pool_routes_only{pool="routes"}', values: 1x20}
      - {series: 'mcring_pool_members_up{pool="dead"}', values: 0x20}
      - {series: 'mcring_pool_has_lease{pool="dead"}', values: 0x20}
      - {series: 'mcring_pool_routes_only{pool="dead"}', values: 0x20}
      - {series: 'mcring_server_up{pool="growing"}', values: 0x20}
      - {series: 'mcring_server_joining{pool="growing"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="McringPoolDown", pool="dead"}', value: 1}

  - name: missing copies, slow replicas and failed maintenance
    interval: 1m
    input_series:
      - {series: 'mcring_pool_missing_copies{pool="short"}', values: 1x20}
      - {series: 'mcring_pool_missing_copies{pool="healing"}', values: 0x10 1x9}
      - {series: 'mcring_server_slow{pool="short"}', values: 1x20}
      - {series: 'mcring_server_slow{pool="healing"}', values: 0x18 1 0}
      - {series: 'mcring_pool_replicas{pool="short"}', values: 2x20}
      - {series: 'mcring_pool_last_fill_incomplete{pool="short"}', values: 1x20}
      - {series: 'mcring_pool_cold_joins_total{pool="short"}', values: 0 1x19}
      - {series: 'mcring_pool_failed_drains_total{pool="short"}', values: 0x20}
      - {series: 'mcring_pool_replicas{pool="single"}', values: 1x20}
      - {series: 'mcring_pool_last_fill_incomplete{pool="single"}', values: 1x20}
      - {series: 'mcring_pool_cold_joins_total{pool="single"}', values: 0x10 1x9}
      - {series: 'mcring_pool_failed_drains_total{pool="single"}', values: 0x20}
      - {series: 'mcring_pool_replicas{pool="refused"}', values: 2x20}
      - {series: 'mcring_pool_last_fill_incomplete{pool="refused"}', values: 1x20}
      - {series: 'mcring_pool_cold_joins_total{pool="refused"}', values: 0x20}
      - {series: 'mcring_pool_failed_drains_total{pool="refused"}', values: 0x10 1x9}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="McringCopiesMissing", pool="short"}', value: 1}
          - {labels: '{alertname="McringReplicaSlow", pool="short"}', value: 1}
          - {labels: '{alertname="McringRefillIncomplete", pool="short"}', value: 1}
          - {labels: '{alertname="McringWarmUpIncomplete", pool="single"}', value: 1}
          - {labels: '{alertname="McringDrainFailed", pool="refused"}', value: 1}
