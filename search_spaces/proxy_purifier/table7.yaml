description: Table 7. Table 3 on the two social graphs.
extends: table3.yaml
dataset: [instagram, reddit-users]
