"""Runs a two-node Ray cluster on loopback, prints its address, and kills the second node when told to."""

import sys

import ray._private.node
from ray.cluster_utils import Cluster

ray._private.node.Node.start_api_server = lambda *args, **kwargs: None  # it would ask cloud metadata addresses
node = {"num_cpus": 1, "num_gpus": int(sys.argv[1]), "object_store_memory": 100 << 20}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
second = cluster.add_node(**node)
print(cluster.address, flush=True)
for _ in sys.stdin:
    cluster.remove_node(second, allow_graceful=False)
    print("killed", flush=True)
cluster.shutdown()
