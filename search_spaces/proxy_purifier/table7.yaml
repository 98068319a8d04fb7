description: Table 7. Table 3 on the two social graphs.
extends: proxy_purifier/table3
dataset: [instagram, reddit-users]
