"""A host with its own Open vSwitch and its own Neutron agents."""

from collections.abc import Mapping, Sequence
import configparser
import contextlib
import ipaddress
from typing import Any, Self

from cloud_sandbox import config
from cloud_sandbox import errors
from cloud_sandbox import process
from cloud_sandbox import state

AGENT = 'neutron-openvswitch-agent'

# Options, by section.
Settings = Mapping[str, Mapping[str, object]]

_LINKS = ipaddress.IPv4Network('198.18.0.0/16')
_SCHEMA = '/usr/share/openvswitch/vswitch.ovsschema'
_LAUNCH = 'log=$1; shift; setsid "$@" </dev/null >>"$log" 2>&1 & echo $!'


class Host(contextlib.ExitStack):
    """A network namespace, linked to the sandbox's and to nothing else."""

    datapath = 'netdev'
    #: The factor by which time limits are multiplied for this host.
    slowness = 1

    def __init__(self, cloud: Any) -> None:
        super().__init__()
        self.cloud = cloud
        # Other processes make hosts too, and a host's folder outlives it.
        for number in range(_LINKS.num_addresses // 4):
            with contextlib.suppress(FileExistsError):
                #: Holds the host's settings and logs.
                self.folder = state.INSIDE.logs / f'lab-{number:04x}'
                self.folder.mkdir()
                break
        self.name = self.folder.name
        #: The host's address, and the sandbox's as the host sees it.
        self.address = str(_LINKS[4 * number + 2])
        self.peer = str(_LINKS[4 * number + 1])
        self.state = state.INSIDE.data / self.name
        self.pids: dict[str, str] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.callback(self._deregister)
            self._boot()
            self.run('mkdir', '-p', self.state)
            self.run('ovsdb-tool', 'create', self.state / 'ovs.db', _SCHEMA)
            self.spawn(
                'ovsdb-server',
                *(self.state / 'ovs.db', '--pidfile', '-vsyslog:off'),
                f'--remote=punix:{self.state}/db.sock',
            )
            self.run(
                'ovs-vsctl', '--retry', '--timeout=60', '--no-wait', 'init'
            )
            self.start_switch()
            on_failure.pop_all()
        return self

    def run(self, *command: object) -> str:
        return process.run(
            *('nsenter', f'--net=/run/netns/{self.name}'),
            *('env', f'OVS_RUNDIR={self.state}', *map(str, command)),
        )

    def connect(self, name: str) -> None:
        """Link an interface to ``eth0`` in the namespace of the same name."""
        self.run(
            *('ip', 'link', 'add', name, 'up', 'type', 'veth'),
            *('peer', 'name', 'eth0', 'netns', name),
        )

    def disconnect(self, name: str) -> None:
        self.run('ip', 'link', 'delete', name)

    def spawn(
        self, name: str, *arguments: object, by: Sequence[str] = ()
    ) -> None:
        """Start a daemon, through the command ``by`` if there is one."""
        self.pids[name] = self.run(
            *('sh', '-c', _LAUNCH, 'sh', self.folder / f'{name}.log'),
            *(*by, name, *arguments),
        ).strip()

    def is_running(self, name: str) -> bool:
        stat = self.run(
            'sh', '-c', 'cat /proc/$0/stat 2>/dev/null || :', self.pids[name]
        )
        return stat.rpartition(') ')[2][:1] not in ('', 'Z')

    def kill(self, name: str) -> None:
        """Kill a daemon, as a crash would."""
        if name in self.pids:
            self.run('sh', '-c', 'kill -KILL $0 || :', self.pids[name])
            process.wait_until(
                lambda: not self.is_running(name), f'{name} ends'
            )
            del self.pids[name]

    def stop_agent(self) -> None:
        """Stop the agent as systemd would. It does not exit on SIGTERM."""
        self.run('sh', '-c', 'kill -TERM $0', self.pids[AGENT])
        process.wait_until(
            lambda: 'quitting daemon loop' in self.log(), 'its loop has ended'
        )
        self.kill(AGENT)

    def log(self, name: str = AGENT) -> str:
        return (self.folder / f'{name}.log').read_text(errors='replace')

    def start_switch(self) -> None:
        options = ['--disable-system'] if self.datapath == 'netdev' else []
        self.spawn('ovs-vswitchd', '--pidfile', '-vsyslog:off', *options)

    def configure(self, settings: Settings) -> None:
        """Write the agents' settings: the defaults, changed by these."""
        conf = configparser.RawConfigParser()
        conf.read_string(
            config.Renderer(stock=False).render('lab/agent.ini', host=self)
        )
        conf.read_dict(settings)
        with (self.folder / 'agent.ini').open('w') as file:
            conf.write(file)

    @property
    def config_options(self) -> list[str]:
        return [
            '--config-file=/etc/neutron/neutron.conf',
            f'--config-file={self.folder}/agent.ini',
        ]

    def launch_agent(self, settings: Settings, by: Sequence[str] = ()) -> None:
        """Start the Open vSwitch agent again, with an empty log."""
        self.kill(AGENT)
        self.configure(settings)
        (self.folder / f'{AGENT}.log').write_text('')
        self.spawn(AGENT, *self.config_options, by=by)

    def start_agent(
        self, settings: Settings | None = None, by: Sequence[str] = ()
    ) -> None:
        """Launch the agent, and wait until it has processed its ports."""
        self.launch_agent(settings or {}, by)
        process.wait_until(
            self._agent_is_ready,
            'the agent is ready',
            600 * self.slowness,
            0.5 * self.slowness,
        )

    def _agent_is_ready(self) -> bool:
        if 'main thread died' in self.log() or not self.is_running(AGENT):
            raise errors.SandboxError(
                f'The agent of {self.name} ended:\n{process.tail(self.log())}'
            )
        return 'iteration:1 completed' in self.log()

    def _boot(self) -> None:
        process.run('ip', 'netns', 'add', self.name)
        self.callback(process.run, 'ip', 'netns', 'delete', self.name)
        self.callback(self._kill_everything)
        process.run(
            *('ip', 'link', 'add', self.name, 'type', 'veth'),
            *('peer', 'name', 'sandbox', 'netns', self.name),
        )
        self.callback(process.run, 'ip', 'link', 'delete', self.name)
        self._link_up()
        self.run(
            'ip', 'address', 'add', f'{self.address}/30', 'dev', 'sandbox'
        )
        for link in ('lo', 'sandbox'):
            self.run('ip', 'link', 'set', link, 'up')

    def _link_up(self) -> None:
        process.run(
            'ip', 'address', 'add', f'{self.peer}/30', 'dev', self.name
        )
        process.run('ip', 'link', 'set', self.name, 'up')

    def _kill_everything(self) -> None:
        while pids := process.run('ip', 'netns', 'pids', self.name).split():
            process.run('sh', '-c', 'kill -KILL "$@" || :', 'sh', *pids)

    def _deregister(self) -> None:
        for agent in self.cloud.network.agents(host=self.name):
            self.cloud.network.delete_agent(agent)
