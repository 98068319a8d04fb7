description: Table 1 and Figures 2 to 4. Linear probes on raw and projected embeddings, as in Appendix B.
method: proxy_purifier
dataset: [cora, citeseer, pubmed]
seeds: 10
defaults: own
metric: macro_f1
params:
  purifier.depth: 0
  align: {loss: cosine, kl_weight: 0, lr: 1e-3, weight_decay: 5e-4, batch_size: 128, epochs: 200}
  head: {lr: 1e-3, epochs: 100}
  analysis.diagnostics: true
ablation:
  RAW: {proxy.depth: 0}
  PROJ: {proxy.depth: 1}
robustness: {feature_noise: [0, 0.25, 0.5, 1, 2, 4], draws: 10}
report: {rows: variant, columns: dataset, spread: std, metrics: [test_accuracy, test_macro_f1, pc1_explained]}
