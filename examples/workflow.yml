# A workflow for .github/workflows. In another repository, replace "./" by OWNER/warpglass@REF.
name: Kernels
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  kernels:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          program: lessons/banks.cu
          options: --timeout 600
      - uses: ./
        with:
          command: profile
          program: lessons/banks.cu
          options: --gpu a100
