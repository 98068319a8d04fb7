description: Table 9. Training time and peak memory. Its cells are Table 3's.
extends: table3.yaml
report: {metrics: [training_seconds, peak_memory_mb]}
