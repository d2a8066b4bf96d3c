schema: 1
library: Open MPI
versions: "4"
expect: []
