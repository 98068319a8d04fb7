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
HEAD_ID, HEAD_TYPE = "f" * 51 + "00000", "ray.head.default"

version, resources, most_nodes, command = sys.argv[1:]
assert os.getpid() == 1, "run this under `unshare --net --pid --fork`"
fcntl.ioctl(socket.socket(), SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
os.environ.update(
    RAY_FAKE_CLUSTER="1", AUTOSCALER_UPDATE_INTERVAL_S="1", RAY_enable_autoscaler_v2=str(int(version == "2"))
)

import ray._private.node  # noqa: E402 (it reads those variables)
from ray._private.parameter import RayParams  # noqa: E402

# The wheel lacks the file of this provider's defaults, so the autoscaler is started here, without them.
MONITOR = f"""
import runpy
from ray.autoscaler._private import providers, util
providers._get_default_config = util._get_default_config = lambda provider: {{}}
runpy.run_module("ray.autoscaler.{"v2" if version == "2" else "_private"}.monitor", run_name="__main__")
"""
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
    "head_node_type": HEAD_TYPE,
    "available_node_types": {
        HEAD_TYPE: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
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
        no_monitor=bool(int(most_nodes)),
        env_vars={
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
            "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
            "RAY_NODE_TYPE_NAME": HEAD_TYPE,
        },
        **SMALL_STORE,
    )
    node = ray._private.node.Node(head, head=True, shutdown_at_exit=False, spawn_reaper=False)
    if int(most_nodes):
        options = [f"--gcs-address={node.gcs_address}", f"--autoscaling-config={file.name}"]
        logs = [f"--logs-dir={node.get_logs_dir_path()}", "--logging-rotate-bytes=0", "--logging-rotate-backup-count=0"]
        subprocess.Popen([sys.executable, "-c", MONITOR, *options, *logs], stdout=subprocess.DEVNULL)
    os._exit(subprocess.run(command, shell=True, env=os.environ | {"RAY_ADDRESS": node.gcs_address}).returncode)
