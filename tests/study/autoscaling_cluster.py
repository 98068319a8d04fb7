"""Runs a shell command beside a head with no cores, under Ray's real autoscaler and its fake node provider.

    autoscaling_cluster.py VERSION NODE_RESOURCES MOST_NODES COMMAND

The provider insists on port 6379 and leaves its nodes running, so this needs network and process namespaces of its own.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile

SET_INTERFACE_FLAGS, UP = 0x8914, 1
HEAD_ID = "f" * 51 + "00000"

version, resources, most_nodes, command = sys.argv[1:]
assert os.getpid() == 1, "run this under `unshare --net --pid --fork`"
fcntl.ioctl(socket.socket(), SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
os.environ.update(RAY_FAKE_CLUSTER="1", AUTOSCALER_UPDATE_INTERVAL_S="1", RAY_enable_autoscaler_v2=str(int(version == "2")))

import ray._private.node  # noqa: E402 (it reads those variables)
from ray._private.parameter import RayParams  # noqa: E402

SMALL_STORE = {"object_store_memory": 200 << 20}
config = {
    "cluster_name": "test",
    "max_workers": int(most_nodes),
    "upscaling_speed": 10,
    "idle_timeout_minutes": 5,
    "provider": {
        "type": "fake_multinode",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": HEAD_ID,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {
            "resources": json.loads(resources) | SMALL_STORE,
            "node_config": {},
            "min_workers": 0,
            "max_workers": int(most_nodes),
        },
    },
    "auth": {},
    "docker": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{kind}_commands": [] for kind in ("initialization", "setup", "head_setup", "worker_setup")},
    **{f"{kind}_start_ray_commands": [] for kind in ("head", "worker")},
}
ray._private.node.Node.start_api_server = lambda *args, **kwargs: None  # it would ask cloud metadata addresses
with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
    json.dump(config, file)
    file.flush()
    head = RayParams(
        num_cpus=0,
        num_gpus=0,
        gcs_server_port=6379,
        include_dashboard=False,
        autoscaling_config=file.name if int(most_nodes) else None,
        env_vars={"RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID, "RAY_CLOUD_INSTANCE_ID": HEAD_ID},
        **SMALL_STORE,
    )
    node = ray._private.node.Node(head, head=True, shutdown_at_exit=False, spawn_reaper=False)
    os._exit(subprocess.run(command, shell=True, env=os.environ | {"RAY_ADDRESS": node.gcs_address}).returncode)
