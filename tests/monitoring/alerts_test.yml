# For `promtool test rules`: a sick proxy raises every alert, and a healthy one with a drained server none.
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
      - {series: 'mcring_pool_failed_requests_total{instance="sick"}', values: 0+5x20}
      - {series: 'mcring_pool_failed_requests_total{instance="well"}', values: 0+1x20}
      - {series: 'mcring_pool_requests_total{instance="sick", command="get"}', values: 0+100x20}
      - {series: 'mcring_pool_requests_total{instance="well", command="get"}', values: 0+1000x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="sick", le="0.004096"}', values: 0x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="well", le="0.004096"}', values: 0+100x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="sick", le="0.131072"}', values: 0+100x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="well", le="0.131072"}', values: 0+100x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="sick", le="+Inf"}', values: 0+100x20}
      - {series: 'mcring_server_latency_seconds_bucket{instance="well", le="+Inf"}', values: 0+100x20}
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
        exp_samples: [{labels: '{instance="sick"}', value: 15}]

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
