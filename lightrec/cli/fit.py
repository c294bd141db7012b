"""`lightrec fit`."""

from lightrec import checkpoint
from lightrec.cli.building import build
from lightrec.cli.tables import print_results
from lightrec.tracking import folder


def main(arguments: list[str]) -> None:
    cli = build(arguments)
    fit, run = cli.fit, cli.fit.recorder.folder
    with cli.wandb.session():
        fit.train(resume=bool(cli.resume))
        findings = fit.score()
        results = fit.record(findings)
        if cli.config.refit or (run / checkpoint.REFIT).exists():
            results = fit.record(findings, refit=fit.refit(cli.afresh(run / folder.REFITTING)))
        if cli.config.report:
            from lightrec.report import write_report  # slow to import

            write_report(run, fit.model.parts, findings)
        cli.wandb.conclude(results, findings)
    print_results(results, fit.model.parts, fit.recorder.stopping.monitor, run)
