"""`calibsite craft`: writes a goal that asks a voice agent for calibrated speech."""

import json
from argparse import ArgumentParser, Namespace

from ingest.files.transcripts import read_goal_file
from monitor.wording.craft import craft_goal


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--goal-file", metavar="FILE", help="a goal to build on: text or JSON; - for stdin")
    parser.add_argument("--encoding", help="of the file, if it is not detected")


def run(args: Namespace) -> None:
    goal = read_goal_file(args.goal_file, args.encoding) if args.goal_file else ""
    print(json.dumps(craft_goal(goal), indent=2))
