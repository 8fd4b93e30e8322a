name: surfaces
on: [push, pull_request]
permissions: { contents: read, pull-requests: write }

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/pytest-cleavage@main
