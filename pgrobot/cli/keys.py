"""The `keys` command, which makes and pairs the keys of encrypted links."""

import argparse

from pgrobot.cli.common import Answer, Commands, add_command, add_keys_option
from pgrobot.errors import UserError


def register(commands: Commands) -> None:
    """Add `keys` to the command line."""
    parser = add_command(
        commands, "keys", _run, "make this machine's keys, and pair it with others"
    )
    parser.add_argument("--allow", metavar="KEY", help="let that machine connect to this one")
    parser.add_argument("--revoke", metavar="KEY", help="take it off the allow-list")
    parser.add_argument("--server", nargs=2, metavar=("ADDR", "KEY"), help="trust that server")
    add_keys_option(parser)


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.bridge.link.address import endpoint
    from pgrobot.bridge.link.keys import KEYS_FILE, Keys, checked_key, default_folder

    folder = options.keys or default_folder()
    keys = Keys.load(folder) if (folder / KEYS_FILE).exists() else Keys.make()
    if options.allow:
        keys.clients = sorted({*keys.clients, checked_key(options.allow)})
    if options.revoke:
        if checked_key(options.revoke) not in keys.clients:
            raise UserError("That key is not on the allow-list. `pgrobot keys` shows the list.")
        keys.clients.remove(checked_key(options.revoke))
    if options.server:
        keys.servers[endpoint(options.server[0])] = checked_key(options.server[1])
    keys.save(folder)
    lines = [
        f"This machine's public key: {keys.public}",
        *(f"Allows  {key}" for key in keys.clients),
        *(f"Trusts  {key} at {address}" for address, key in keys.servers.items()),
    ]
    if options.allow or options.revoke:
        lines.append("A server reads its allow-list when it starts, so restart any that runs.")
    data = {"public_key": keys.public, "clients": keys.clients, "servers": keys.servers}
    return Answer(data, "\n".join(lines))
