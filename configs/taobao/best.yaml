# CascadingRank, reranked from the signals by type. A tenth of the purchases trains the reranker, and the walks then
# cross the whole training file.
model:
  encoder: {class_path: CascadingRank, init_args: {alpha: 0.0, beta: 0.9}}
  reranker: {class_path: MLP, init_args: {hidden: 64, steps: 1000}}
  signals: [ItemTrend, HistoryLength, Touches, Conversion, Walks]
data:
  name: taobao
stopping:
  monitor: hit_rate@10
refit: true
