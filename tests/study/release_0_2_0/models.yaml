dataset: demo
seeds: 2
params:
  backbone: {width: 4, epochs: 15, lr: 0.05}
ablation:
  gcn: {method: supervised, data.normalize: standard}
  sage: {method: supervised, backbone.model: sage}
  gat: {method: supervised, backbone.model: gat, backbone.heads: 2}
  gin: {method: supervised, backbone.model: gin}
  mlp: {method: supervised, backbone.model: mlp}
  sgc: {method: supervised, backbone.model: sgc}
  appnp: {method: supervised, backbone.model: appnp}
  chebnet: {method: supervised, backbone.model: chebnet}
  bernnet: {method: supervised, backbone.model: bernnet}
  gprgnn: {method: supervised, backbone.model: gprgnn}
  difformer: {method: supervised, backbone.model: difformer, backbone.layers: 1}
  cobformer: {method: supervised, backbone.model: cobformer, backbone.heads: 2, backbone.parts: 5}
  frozen: {method: proxy_purifier, proxy.depth: 2, proxy.width: 4, purifier.width: 4, align.epochs: 15, head.epochs: 15}
  joint: {method: proxy_purifier, align.mode: joint, align.classifier_input: both, purifier.width: 4}
  gdem: {method: gdem, distill: {nodes: 8, epochs: 15}, evaluate: {model: gprgnn, width: 4, epochs: 15}}
