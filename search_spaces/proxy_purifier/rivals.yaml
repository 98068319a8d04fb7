description: Table 3's language-model rivals at 20 labels a class, with models and budgets that two cores can afford.
dataset: cora
seeds: 1
defaults: own
params:
  data.split: per_class
  analysis.new_node: true
# So few labels give few steps, so some rates are higher than the authors'. TAPE's own four layers would overfit them.
ablation:
  GCN: {method: supervised}
  Proxy-Purifier: {method: proxy_purifier}
  Proxy-Purifier (joint): {method: proxy_purifier, align.mode: joint}
  Text student: {method: text_student}
  ENGINE: {method: engine, encoder.tokens: 128}
  TAPE:
    method: tape
    generator: {model: google/flan-t5-small, tokens: 64, new_tokens: 16}
    backbone: {layers: 2, norm: none, dropout: 0.5, input_dropout: 0.5, weight_decay: 5e-4}
  OFA: {method: ofa, encoder.tokens: 128, ofa: {lr: 1e-3, batch_size: 32, epochs: 100}}
  GraphAdapter: {method: graphadapter, decoder: {tokens: 64, kept_tokens: 16}, pretrain: {epochs: 2, lr: 1e-3}}
  LinguGKD: {method: lingugkd, decoder: {model: distilbert/distilgpt2, tokens: 64}, student: {width: 256, lr: 1e-3}}
  LOGIN: {method: login, generator: {model: google/flan-t5-small, tokens: 64, new_tokens: 16}}
  GraphGPT: {method: graphgpt, decoder: {model: distilbert/distilgpt2, tokens: 48}, projector: {epochs: 5, lr: 3e-3, batch_size: 8}}
  PATTON:
    method: patton
    encoder.model: sentence-transformers/all-MiniLM-L6-v2
    pretrain: {pairs: 512, batch_size: 16}
    classify: {epochs: 3, lr: 1e-4}
report: {rows: variant, columns: dataset, spread: std, metrics: [test_accuracy, test_macro_f1, new_node_ms]}
