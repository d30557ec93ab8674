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
        expr: mcring_pool_members_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} has no server up."

      - alert: McringServerDown
        expr: mcring_server_up == 0 unless mcring_server_drained == 1 unless mcring_server_warming == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Server {{ $labels.server }} of pool {{ $labels.pool }} is down."

      - alert: McringServerFlapping
        expr: increase(mcring_server_ejections_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "Server {{ $labels.server }} of pool {{ $labels.pool }} keeps being ejected."

      - alert: McringRequestsFailing
        expr: >
          rate(mcring_pool_failed_requests_total[5m])
          / sum without (command) (rate(mcring_pool_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of the requests to pool {{ $labels.pool }} fail."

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
          summary: "Other proxies use the servers of pool {{ $labels.pool }}, so a failed server's keys will not move."

      - alert: McringServerDownWithoutFailover
        expr: >
          (mcring_server_up == 0 unless mcring_server_drained == 1 unless mcring_server_warming == 1)
          and ignoring (server) mcring_pool_held_still == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Server {{ $labels.server }} of pool {{ $labels.pool }} is down while the ring is held still."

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
