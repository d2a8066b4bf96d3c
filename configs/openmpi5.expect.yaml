schema: 1
library: Open MPI
versions: "5"
expect: []
