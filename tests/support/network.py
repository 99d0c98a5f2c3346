"""Hosts on a switch, made of network namespaces that nothing else can reach."""

import contextlib
import shutil
import subprocess

_IP = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin") or "ip"


class Unavailable(Exception):
    """This machine does not let a user make them."""


class Network(contextlib.ExitStack):
    def __init__(self, hosts):
        super().__init__()
        try:
            self._build(hosts)
        except (OSError, subprocess.CalledProcessError) as error:
            self.close()
            raise Unavailable(error) from error

    @staticmethod
    def address(host):
        return f"10.77.0.{host + 1}"

    def within(self, host):
        """The words that run a command on that host."""
        return self._enter(self._hosts[host])

    def unplug(self, host):
        """Its packets vanish, and it is not told."""
        self._ip(self._switch, f"link set port{host} nomaster")

    def plug(self, host):
        self._ip(self._switch, f"link set port{host} master switch")

    def add_interface(self, host, address):
        """One that leads nowhere."""
        holder = self._hosts[host]
        self._ip(holder, "link add spare up type veth peer name spare-end")
        self._ip(holder, "link set spare-end up")
        self._ip(holder, f"address add {address}/24 dev spare")

    def block_all_but(self, host, port):
        """Lets the host send only to that TCP port of others. The rest goes into a dead end."""
        holder = self._hosts[host]
        self._ip(holder, "link add void up type veth peer name void-end")
        self._ip(holder, "link set void arp off")
        self._ip(holder, "route add default dev void table 7")
        self._ip(holder, f"rule add priority 1 ipproto tcp dport {port} table main")
        self._ip(holder, "rule add priority 2 table 7")

    def _build(self, hosts):
        self._switch = self._hold("unshare", "--map-root-user", "--net")
        self._hosts = [
            self._hold(*self._enter(self._switch), "unshare", "--net") for _ in range(hosts)
        ]
        self._ip(self._switch, "link add switch up type bridge")
        for host, holder in enumerate(self._hosts):
            self._ip(
                self._switch, f"link add port{host} up type veth peer name eth0 netns {holder}"
            )
            self._ip(holder, f"address add {self.address(host)}/24 dev eth0")
            self._ip(holder, "link set eth0 up")
            self._ip(holder, "link set lo up")
            self.plug(host)

    def _hold(self, *words):
        """Returns the id of a process that keeps a new namespace alive until its input closes."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = self.enter_context(subprocess.Popen([*words, "sh", "-c", "echo; read _"], **pipes))
        if not holder.stdout.readline():
            raise subprocess.CalledProcessError(holder.wait(), words)
        return holder.pid

    @staticmethod
    def _enter(holder):
        return ("nsenter", f"--target={holder}", "--user", "--net", "--preserve-credentials")

    def _ip(self, holder, words):
        subprocess.run([*self._enter(holder), _IP, *words.split()], check=True)
