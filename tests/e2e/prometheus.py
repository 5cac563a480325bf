"""A real Prometheus that scrapes real servers."""

import contextlib
import http.client
import json
import re
import subprocess
import urllib.parse

import yaml

from harness import wait_until


class Prometheus:
    """`with Prometheus(folder, {"job": [server, ...]}) as prometheus: prometheus.query("up")`."""

    def __init__(self, folder, servers_by_job):
        jobs = [{"job_name": job, "static_configs": [{"targets": [server.address["admin"] for server in servers]}]}
                for job, servers in servers_by_job.items()]
        configuration, self.log = folder / "prometheus.yml", folder / "prometheus.log"
        configuration.write_text(yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
        self.command = ["prometheus", f"--config.file={configuration}", f"--storage.tsdb.path={folder / 'samples'}",
                        "--web.listen-address=127.0.0.1:0"]

    def __enter__(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        try:
            self.address = wait_until(self.address_once_ready, 60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def address_once_ready(self):
        log = self.log.read_text()
        assert self.process.poll() is None, log
        listening = re.search(r'msg="Listening on" address=(\S+)\n', log)
        return "ready to receive web requests" in log and listening and listening[1]

    def query(self, expression):
        """The labels and the value of each series in the result."""
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
            reply = json.load(connection.getresponse())
        assert reply["status"] == "success", (expression, reply)
        return [(series["metric"], float(series["value"][1])) for series in reply["data"]["result"]]
