"""Gives each instance of moto's EC2 an sshd on loopback, set up by its real user data."""

import base64
import json
import os
import shutil

from stand_in import Sandbox

STUBS = {
    "shutdown": 'touch "$SANDBOX/off"',
    "runuser": 'shift 3; exec "$@"',
    "docker": """echo "$@" >>"$SANDBOX/docker"
      while [ "$1" != -- ]; do case $1 in --entrypoint=*) program=${1#*=} ;; esac; shift; done
      shift 2; exec "$program" "$@"
    """,
}


class Machine:
    def __init__(self, address, port, request, metadata, cold):
        user_data = base64.b64decode(request["UserData"]).decode()
        assert len(user_data) <= 16 * 1024
        header, text = user_data.split("\n", 1)
        assert header == "#cloud-config"
        config = json.loads(text)
        self.address, self.ending = address, None
        self.scripts, self.metadata = config["write_files"], metadata
        self.stops = request["InstanceInitiatedShutdownBehavior"] == "stop"
        self.is_spot = "InstanceMarketOptions.MarketType" in request
        self.has_spot_notice = False
        self.sandbox = Sandbox(2, cold)
        home, variables = self.sandbox.home, self.sandbox.variables

        (home / "bin").mkdir()
        for name, script in STUBS.items():
            (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (home / "bin" / name).chmod(0o755)
        variables["PATH"] = f"{home}/bin:{variables['PATH']}"

        (home / "host").touch(0o600)
        (home / "host").write_text(config["ssh_keys"]["ed25519_private"])
        (home / "authorized").write_text(config["users"][0]["ssh_authorized_keys"][0])
        plain = {
            name: value
            for name, value in variables.items()
            if not set(value) & set('"\\\n')
        }
        (home / "sshd").write_text(
            f"ListenAddress {address}:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/authorized\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"
            "SetEnv "
            + " ".join(f'"{name}={value}"' for name, value in plain.items())
            + "\n"
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.boot()

    def boot(self):
        home, self.ending = self.sandbox.home, None
        (home / "off").unlink(missing_ok=True)
        metadata = {
            "AWS_EC2_METADATA_DISABLED": "false",
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.metadata,
        }
        for script in self.scripts:
            self.sandbox.start(["sh", "-c", script["content"]], metadata)
        self.sandbox.start(
            [shutil.which("sshd") or "/usr/sbin/sshd", "-D", "-e", "-f", home / "sshd"]
        )

    def has_shut_down(self):
        return (self.sandbox.home / "off").exists()

    def end(self, reason):
        self.ending = self.ending or reason
        self.sandbox.kill()
