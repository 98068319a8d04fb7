description: Table 9. Training time and peak memory. Only the rivals are trained again after Table 3.
extends: proxy_purifier/table3
params:
  analysis.cost: true
report: {metrics: [training_seconds, peak_memory_mb]}
