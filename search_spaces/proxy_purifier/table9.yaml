description: Table 9. Training time and peak memory. Its cells are Table 3's.
extends: proxy_purifier/table3
report: {metrics: [training_seconds, peak_memory_mb]}
