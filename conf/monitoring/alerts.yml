# Prometheus alert rules for mcring. List this file under rule_files, and scrape --admin as the job "mcring".
groups:
  - name: mcring
    rules:
      - alert: McringUnreachable
        expr: up{job="mcring"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: McringPoolDown
        expr: mcring_pool_members_up == 0 unless mcring_pool_routes_only == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} has no server up."

      - alert: McringServerDown
        expr: >
          mcring_server_up == 0 unless mcring_server_drained == 1 unless mcring_server_warming == 1
          unless mcring_server_joining == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Server {{ $labels.server }} of pool {{ $labels.pool }} is down."

      - alert: McringServerFlapping
        expr: increase(mcring_server_ejections_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "Server {{ $labels.server }} of pool {{ $labels.pool }} keeps being ejected."

      # A listener with routes answers only what it refuses, so its errors are also set against all that it is sent.
      - alert: McringRequestsFailing
        expr: >
          rate(mcring_pool_errors_total[5m]) / rate(mcring_pool_latency_seconds_count[5m]) > 0.01
          unless rate(mcring_pool_errors_total[5m]) / sum without (command) (rate(mcring_pool_requests_total[5m])) <= 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of the requests to pool {{ $labels.pool }} fail."

      - alert: McringPoolSlow
        expr: histogram_quantile(0.99, rate(mcring_pool_latency_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clients of pool {{ $labels.pool }} wait over 50 ms for 1% of requests."

      - alert: McringServerSlow
        expr: histogram_quantile(0.99, rate(mcring_server_latency_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Server {{ $labels.server }} of pool {{ $labels.pool }} takes over 50 ms for 1% of requests."

      - alert: McringProtectionLapsed
        expr: increase(mcring_pool_protection_lapses_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} may serve old values ({{ $labels.reason }})."

      - alert: McringTrustTableFilling
        expr: mcring_pool_trust_table_keys / mcring_pool_trust_table_limit_keys > 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The debts of pool {{ $labels.pool }} are near trust_table_size, past which a server returns cold."

      - alert: McringRingHeldStill
        expr: mcring_pool_held_still == 1
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "Other proxies use the servers of pool {{ $labels.pool }}, so a failed server's keys will not move. Run them with --etcd."

      - alert: McringServerDownWithoutFailover
        expr: >
          (mcring_server_up == 0 unless mcring_server_drained == 1 unless mcring_server_warming == 1)
          and ignoring (server) mcring_pool_held_still == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Server {{ $labels.server }} of pool {{ $labels.pool }} is down while the ring is held still."

      - alert: McringLeaseLost
        expr: mcring_pool_has_lease == 0 and mcring_pool_members_up > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no lease for pool {{ $labels.pool }}, so its reads miss and its writes fail."

      - alert: McringEtcdUnreachable
        expr: mcring_pool_etcd_unreachable == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd, so the ring of pool {{ $labels.pool }} stands still."

      - alert: McringNoLeader
        expr: mcring_pool_leaderless == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The cluster of pool {{ $labels.pool }} has no leader, so its ring stands still."

      - alert: McringChangeStuck
        expr: mcring_pool_change_wait_seconds > 60
        labels: {severity: critical}
        annotations:
          summary: "A change of pool {{ $labels.pool }} is stuck. `mcringctl proxies` says what it waits for."

      - alert: McringProxyConfigDiffers
        expr: mcring_pool_config_differs == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The config of {{ $labels.instance }} for pool {{ $labels.pool }} is not the one that its cluster follows."

      - alert: McringProxyDisagrees
        expr: mcring_pool_disputed_servers > 0 and mcring_pool_members_up > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach servers of pool {{ $labels.pool }} that its cluster keeps in service."

      - alert: McringCopiesMissing
        expr: mcring_pool_missing_copies > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some items of pool {{ $labels.pool }} lack {{ $value }} of their copies."

      - alert: McringRefillIncomplete
        expr: >
          mcring_pool_last_fill_incomplete == 1
          and mcring_pool_replicas > 1
          and increase(mcring_pool_cold_joins_total[1d]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The last refill of pool {{ $labels.pool }} ended early, so some items may lack a copy until they are written again."

      - alert: McringWarmUpIncomplete
        expr: increase(mcring_pool_cold_joins_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A warm-up of pool {{ $labels.pool }} ended early, so some keys are cold."

      - alert: McringDrainFailed
        expr: increase(mcring_pool_failed_drains_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A drain in pool {{ $labels.pool }} failed, and its server is still in the ring."

      - alert: McringReplicaSlow
        expr: mcring_server_slow == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Reads go round server {{ $labels.server }} of pool {{ $labels.pool }}, which answers slowly."

      - alert: McringServerLacksTokens
        expr: mcring_server_lacks_tokens == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Server {{ $labels.server }} of pool {{ $labels.pool }} has no usable CAS tokens, so some keys cannot be cached."

      - alert: McringStateNotSaved
        expr: increase(mcring_state_save_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has failed to write its state file."

      - alert: McringReloadFailed
        expr: mcring_last_reload_succeeded == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its config file, and may not survive a restart."

      - alert: McringBuffersFilling
        expr: mcring_buffer_memory_bytes / mcring_buffer_memory_limit_bytes > 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near --max-buffer-memory, where it closes clients."

      - alert: McringNearClientLimit
        expr: mcring_clients / mcring_clients_limit > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running out of file descriptors."
