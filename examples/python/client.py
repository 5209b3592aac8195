"""Gives Lanes a task in this directory, watches it, and asks you about each request of its agent."""

import argparse
import json
import os
import subprocess
import sys

import grpc

from lanes.v1 import lanes_pb2 as api
from lanes.v1.lanes_pb2_grpc import LanesStub
from lanes.v1.task_pb2 import STATE_COMPLETED, State, Task

# A result can be far larger than grpcio's default limit of 4 MiB.
MESSAGE_LIMIT = 80 << 20


def connect() -> grpc.Channel:
    # Like any command, this starts the scheduler if none runs.
    status = json.loads(subprocess.check_output(["lanes", "status", "--json"]))
    options = [
        ("grpc.default_authority", "localhost"),
        ("grpc.max_receive_message_length", MESSAGE_LIMIT),
    ]
    return grpc.insecure_channel(f"unix://{status['socket']}", options)


def submit(lanes: LanesStub, prompt: str, harness: str) -> Task:
    request = api.SubmitRequest(harness=harness, directory=os.getcwd())
    request.prompt.text = prompt
    request.environment.vars.update(os.environ)
    return lanes.Submit(request).task


def watch(lanes: LanesStub, task_id: str) -> Task:
    """Returns the task once it has settled."""
    changes = lanes.Watch(api.WatchRequest(tasks=[task_id], last_words=True))
    for change in changes:
        if task_id in change.removed:
            break
        for task in change.tasks:
            print(f"{task.name}: {State.Name(task.state)}", file=sys.stderr)
            if task.settled:
                changes.cancel()
                return task
            if task.approvals:
                answer_requests(lanes, task_id)
    sys.exit("the task was removed")


def answer_requests(lanes: LanesStub, task_id: str) -> None:
    while waiting := lanes.ListApprovals(api.ListApprovalsRequest(task=task_id)).approvals:
        request = waiting[0]
        answer = api.AnswerRequest(task=task_id, id=request.id)
        if request.HasField("question"):
            print(f"Skipping the question {request.question.message!r}", file=sys.stderr)
            answer.skip = True
        else:
            # `!r` spells out the control characters in an agent's text.
            tool = request.tool
            print(f"Allow {tool.title!r} {tool.input!r}? [y/N]", file=sys.stderr)
            is_allowed = sys.stdin.readline().strip().lower() in ("y", "yes")
            answer.decision = api.DECISION_ALLOW if is_allowed else api.DECISION_DENY
        lanes.Answer(answer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("-a", "--harness", default="")
    args = parser.parse_args()
    try:
        with connect() as channel:
            lanes = LanesStub(channel)
            task = watch(lanes, submit(lanes, args.prompt, args.harness).id)
            if task.state != STATE_COMPLETED:
                sys.exit(f"it did not complete: {task.message!r}")
            print(lanes.GetResult(api.GetResultRequest(task=task.id)).final_message)
            if task.check.failed:
                sys.exit("its check did not pass")
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
