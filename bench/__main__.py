"""The command line of `./dev bench`."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench import page
from bench.accuracy import check, onnx_release, ort_tools, published, vendor
from bench.compiling import compile_time, cuda, int4, same_code, sdxl
from bench.generation import architectures, contender, quality
from bench.generation import models as generation_models
from bench.generation import speed as generation_speed
from bench.harness import avx2, peer
from bench.harness.report import Report, join
from bench.inference import (
    attention,
    deployed,
    dynamic,
    limits,
    precision,
    recurrent,
    speed,
    start_up,
    tuning,
)
from bench.libraries import check as libraries_check
from bench.models import deployed_cases, zoo
from bench.parallel import check as parallel_check
from bench.parallel import speed as parallel_speed
from bench.tail import survey, sweep
from bench.training import check as training_check
from bench.training import speed as training_speed


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def _add_subset(parser: argparse.ArgumentParser, flag: str, choices: Sequence[str]) -> None:
    parser.add_argument(flag, nargs="+", choices=choices, default=choices, help="default: all")


def _add_models(
    parser: argparse.ArgumentParser, usual: Sequence[str], held_out: Sequence[str]
) -> None:
    parser.add_argument("--models", nargs="+", choices=[*usual, *held_out], default=usual)
    parser.add_argument(
        "--held-out",
        dest="models",
        action="store_const",
        const=held_out,
        help="the models that nothing is tuned on",
    )


def _add_race_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", nargs="+", type=_count, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=_count, default=5, help="default: %(default)s")


def _add_survey_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=_count, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=_count, default=3, help="default: %(default)s")


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench", epilog="example: ./dev bench --models minilm --threads 1 --rounds 3"
    )
    benchmarks = parser.add_subparsers(dest="benchmark", required=True)

    def add_benchmark(name: str, summary: str) -> argparse.ArgumentParser:
        benchmark = benchmarks.add_parser(name, help=summary, description=summary)
        benchmark.add_argument("--json", action="store_true", help="print one JSON object")
        return benchmark

    flags = add_benchmark("speed", "time Ingot against ONNX Runtime and OpenVINO (the default)")
    _add_models(flags, zoo.MODELS, zoo.HELD_OUT)
    _add_subset(flags, "--exporter", zoo.EXPORTERS)
    _add_subset(flags, "--peers", list(peer.LOADERS))
    flags.add_argument("--avx2", action="store_true", help="hold every runtime to AVX2")
    flags.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios")
    _add_race_flags(flags)

    flags = add_benchmark("deployed", "time trained models in int8 and bf16, with dynamic axes")
    _add_models(flags, list(deployed_cases.CASES), list(deployed_cases.HELD_OUT))
    _add_race_flags(flags)

    _add_race_flags(add_benchmark("limits", "set large kernels against the machine's limits"))
    _add_race_flags(add_benchmark("attention", "time long sequences, and writes to a KV cache"))
    _add_race_flags(add_benchmark("start-up", "time the way to a first result"))
    _add_race_flags(add_benchmark("tuning", "time the default blockings against --autotune's"))

    flags = add_benchmark("generate", "time and check generation against llama.cpp and GenAI")
    _add_subset(flags, "--parts", ["speed", "quality", "architectures"])
    _add_subset(flags, "--runtimes", contender.RUNTIMES)
    _add_subset(flags, "--models", generation_models.NAMES)
    _add_subset(flags, "--cases", list(generation_speed.CASES))
    _add_subset(flags, "--architectures", architectures.NAMES)
    _add_survey_flags(flags)

    flags = add_benchmark("precision", "time int8 and bf16 against f32, with their errors")
    _add_subset(flags, "--models", precision.MODELS)
    _add_race_flags(flags)

    _add_race_flags(add_benchmark("dynamic", "time dynamic sizes against fixed ones"))

    flags = add_benchmark("check", "compare answers with ONNX Runtime's, and memory with the plan")
    _add_subset(flags, "--models", [*zoo.MODELS, *zoo.HELD_OUT, check.PUBLISHED])
    _add_subset(flags, "--exporter", zoo.EXPORTERS)

    flags = add_benchmark("published", "run trained models, unedited, against ONNX Runtime")
    _add_subset(flags, "--models", list(published.VARIANTS))
    _add_subset(flags, "--variants", ["f32", "int8", "int4"])

    flags = add_benchmark("libraries", "run libraries on the adapter, and time its second start")
    _add_subset(flags, "--libraries", libraries_check.LIBRARIES)
    flags.add_argument("--rounds", type=_count, default=5, help="default: %(default)s")

    flags = add_benchmark("tail", "check and time many architectures against ONNX Runtime")
    _add_subset(flags, "--models", survey.MODELS)
    _add_survey_flags(flags)

    flags = add_benchmark("sweep", "check and time each operator against ONNX Runtime's")
    flags.add_argument("-k", default="", metavar="REGEX", help="only the cases that match")
    _add_survey_flags(flags)

    flags = add_benchmark("train", "time a training step against PyTorch's")
    _add_subset(flags, "--models", list(training_speed.JOBS))
    _add_race_flags(flags)

    flags = add_benchmark("train-check", "compare training with PyTorch's, and train from shards")
    _add_subset(flags, "--models", [*training_check.FOLLOWED, *training_check.CLASSIC])

    flags = add_benchmark("parallel", "time training on two ranks against one, and against DDP")
    flags.add_argument("--rounds", type=_count, default=5, help="default: %(default)s")

    flags = add_benchmark("parallel-check", "compare several ranks with one device, in each mode")
    _add_subset(flags, "--models", parallel_check.MODELS)
    flags.add_argument("--ranks", nargs="+", type=_count, default=parallel_check.RANKS)

    # ./dev runs these two itself, in other environments.
    add_benchmark("serve", "time embeddings through the server against the same work offline")
    add_benchmark("trees", "check and time the exports of scikit-learn, XGBoost and LightGBM")
    add_benchmark("onnx", "check the schemas and the operator cases of the newest ONNX")
    flags = add_benchmark("ort-tools", "check what ONNX Runtime's tools write against it")
    flags.add_argument("-k", default="", metavar="REGEX", help="only the cases that match")
    flags = add_benchmark("recurrent", "time LSTMs, experts and linear attention")
    flags.add_argument("-k", default="", metavar="REGEX", help="only the cases that match")
    _add_race_flags(flags)
    add_benchmark("vendor", "check the tests of ONNX Runtime's own operators against it")

    flags = add_benchmark("compile", "time cold compiles, against torch.compile")
    flags.add_argument("--models", nargs="+", choices=zoo.MODELS, default=["resnet50", "bert"])
    flags.add_argument("--exporter", choices=zoo.EXPORTERS, default="dynamo")
    flags.add_argument("--rounds", type=_count, default=3, help="default: %(default)s")

    flags = add_benchmark("compile-int4", "time cold compiles of int4 models (9 GB of disk)")
    _add_subset(flags, "--models", list(int4.MODELS))

    flags = add_benchmark("cuda", "compile for GPUs, and check that no kernel spills registers")
    _add_subset(flags, "--models", zoo.MODELS)
    _add_subset(flags, "--exporter", zoo.EXPORTERS)

    flags = add_benchmark("same-code", "compare this build's bundles with another build's")
    flags.add_argument("other", type=Path, metavar="INGOT", help="the other build's command")
    _add_subset(flags, "--groups", same_code.GROUPS)
    flags.add_argument("-k", default="", metavar="REGEX", help="only the cases that match")

    add_benchmark("page", "run all that docs/performance.md shows, and write its figures")
    add_benchmark("sdxl", "compile the full-size SDXL UNet, which takes 11 GB of disk")
    add_benchmark("scaling", "only the part of `compile` that times generated graphs")

    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words = ["speed", *words]
    return parser.parse_args(words)


def _run_generation_part(part: str, flags: argparse.Namespace, scratch: Path) -> Report:
    match part:
        case "speed":
            return generation_speed.run(
                names=flags.models,
                cases=flags.cases,
                runtimes=flags.runtimes,
                threads=flags.threads,
                rounds=flags.rounds,
                scratch=scratch,
            )
        case "quality":
            return quality.run(runtimes=flags.runtimes, threads=flags.threads, scratch=scratch)
        case _:
            return architectures.run(names=flags.architectures, scratch=scratch)


def _run(flags: argparse.Namespace, scratch: Path) -> Report:
    match flags.benchmark:
        case "generate":
            return join(*(_run_generation_part(part, flags, scratch) for part in flags.parts))
        case "check":
            return check.run(models=flags.models, exporters=flags.exporter, scratch=scratch)
        case "published":
            return published.run(models=flags.models, variants=flags.variants, scratch=scratch)
        case "libraries":
            return libraries_check.run(
                libraries=flags.libraries, rounds=flags.rounds, scratch=scratch
            )
        case "tail":
            return survey.run(
                models=flags.models, threads=flags.threads, rounds=flags.rounds, scratch=scratch
            )
        case "sweep":
            return sweep.run(
                pattern=flags.k, threads=flags.threads, rounds=flags.rounds, scratch=scratch
            )
        case "train-check":
            return training_check.run(models=flags.models, scratch=scratch)
        case "parallel":
            return parallel_speed.run(rounds=flags.rounds, scratch=scratch)
        case "parallel-check":
            return parallel_check.run(models=flags.models, ranks=flags.ranks, scratch=scratch)
        case "onnx":
            return onnx_release.run(scratch)
        case "ort-tools":
            return ort_tools.run(pattern=flags.k, scratch=scratch)
        case "recurrent":
            return recurrent.run(
                pattern=flags.k, thread_counts=flags.threads, rounds=flags.rounds, scratch=scratch
            )
        case "vendor":
            return vendor.run()
        case "compile":
            return compile_time.run(
                models=flags.models, exporter=flags.exporter, rounds=flags.rounds, scratch=scratch
            )
        case "compile-int4":
            return int4.run(models=flags.models, scratch=scratch)
        case "cuda":
            return cuda.run(models=flags.models, exporters=flags.exporter, scratch=scratch)
        case "deployed" | "precision" | "train":
            by_model = {
                "deployed": deployed.run,
                "precision": precision.run,
                "train": training_speed.run,
            }
            return by_model[flags.benchmark](
                models=flags.models,
                thread_counts=flags.threads,
                rounds=flags.rounds,
                scratch=scratch,
            )
        case "attention" | "dynamic" | "limits" | "start-up" | "tuning":
            race = {
                "attention": attention.run,
                "dynamic": dynamic.run,
                "limits": limits.run,
                "start-up": start_up.run,
                "tuning": tuning.run,
            }
            return race[flags.benchmark](
                thread_counts=flags.threads, rounds=flags.rounds, scratch=scratch
            )
        case "same-code":
            return same_code.run(
                other=flags.other, groups=flags.groups, pattern=flags.k, scratch=scratch
            )
        case "page":
            return page.run()
        case "sdxl":
            return sdxl.run(scratch)
        case "scaling":
            return compile_time.run_scaling(scratch)
        case _:
            if flags.avx2:
                avx2.hold()
            return speed.run(
                models=flags.models,
                exporters=flags.exporter,
                peers=flags.peers,
                thread_counts=flags.threads,
                rounds=flags.rounds,
                chart_path=flags.chart,
                scratch=scratch,
            )


def main() -> int:
    flags = _parse(sys.argv[1:])
    if flags.benchmark != "onnx":
        for change in onnx_release.schema_changes():
            print(f"{change}; see `./dev bench onnx`", file=sys.stderr)
    try:
        with tempfile.TemporaryDirectory(prefix="ingot-bench-") as scratch:
            report = _run(flags, Path(scratch))
    except subprocess.CalledProcessError as failure:
        command = shlex.join(map(str, failure.cmd))
        print(f"{failure.stderr or ''}Exit {failure.returncode}: {command}", file=sys.stderr)
        return 1
    print(json.dumps(report.data) if flags.json else report.text)
    return 0 if report.passed else 1


if __name__ == "__main__":
    sys.exit(main())
