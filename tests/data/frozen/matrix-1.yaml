schema: 1
defaults: {level: host, pes: 2, suite: quick, expect: expectations-1.yaml}
matrix:
  - tester: [put, get]
    size: [8, 4 KiB]
    exclude:
      - {tester: get, size: 8}
    include:
      - {tester: put, size: 4K, repeat: 3, min_bandwidth_gb_per_s: 0.001}
  - backend: [{backend: sim, name: broken, option: {fault: one_wrong_byte}}]
    tester: put
    set: {dtype: [int, float, double]}
