"""The program that runs Vela's compiler. It imports nothing of Splice, and so starts at once.

Its standard input is a line of JSON and then a model. Its standard output is the cycle estimate on
a line and then the compiled model. Whatever Vela prints goes to standard error.
"""

import json
import os
import resource
import sys


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    model = sys.stdin.buffer.read()
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if resource.getrlimit(resource.RLIMIT_CPU)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_CPU, (request["seconds"], resource.RLIM_INFINITY))
    sys.path.append(request["packages"])
    from ethosu import regor

    try:
        compiled = regor.compile(
            request["architecture"], model, "TFLITE", request["system"], request["options"], True
        )
    except (RuntimeError, ValueError, IndexError) as cause:
        sys.exit(f"\n{cause}")
    with results:
        results.write(b"%d\n" % compiled.perf_report.npuCycles + bytes(compiled.model))


if __name__ == "__main__":
    main()
