name: gate
on: [push, pull_request]
jobs:
  gate:
    runs-on: ubuntu-latest
    container:
      image: python:3.11-bookworm
      options: --shm-size 2g
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y openmpi-bin libopenmpi-dev
      - run: pip install .
      - name: The reference library passes
        run: shmemtest matrix smoke --timeout 20
      - name: Open MPI 4 has its known failures, and no others
        run: >-
          shmemtest matrix smoke --backend openshmem --expect openmpi4 --timeout 20
          --json report.json --markdown "$GITHUB_STEP_SUMMARY"
      - name: With one entry removed, the gate is red
        run: |
          sed '/reason: A put or get of no elements/,/^$/d' configs/openmpi4.expect.yaml > fewer.yaml
          code=0
          shmemtest report report.json --expect fewer.yaml || code=$?
          test $code = 1
