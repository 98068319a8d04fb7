description: The paper's own settings (Appendix C), beside the backbone alone.
dataset: cora
seeds: 10
metric: macro_f1
params:
  backbone: {model: gcn, width: 256, layers: 2, dropout: 0.5, lr: 1e-2, weight_decay: 5e-4, epochs: 200}
  proxy.depth: 1
  purifier: {depth: 2, width: 512, dropout: 0.1}
  align: {mode: frozen, targets: raw, kl_weight: 1e-3, lr: 1e-4, epochs: 200, batch_size: null}
  head: {lr: 5e-4, epochs: 300}
ablation:
  GCN: {method: supervised}
  paper's settings: {method: proxy_purifier}
report: {metrics: [test_accuracy]}
