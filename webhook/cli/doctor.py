"""gpuwarden doctor"""

from collections import Counter
from pathlib import Path

import click

from webhook.cli.display import SEVERITY_COLOURS, echo, paragraph
from webhook.cli.options import (
    Cluster,
    cluster_options,
    optional_policy_option,
    output_option,
    own_namespace_option,
)
from webhook.cli.terminal import echo_json, styled
from webhook.diagnosis.doctor import examine
from webhook.files.documents import MAX_MANIFEST_BYTES, read_bytes
from webhook.model.text import counted, printable
from webhook.tls.issuing import CERT_FILE

_MAX_OF_A_CHECK = 10


@click.command()
@optional_policy_option
@cluster_options
@own_namespace_option
@click.option(
    "--cert-dir", type=click.Path(path_type=Path), metavar="DIR", help="Also check the tls.crt in this folder."
)
@output_option
def doctor(policy_dir: Path | None, cluster: Cluster, cert_dir: Path | None, output: str) -> None:
    """Look for faults in the GPU nodes, the quotas and gpuwarden's own registration.

    Exits with 1 on an error or a warning; a note does not count.

    \b
    Example:
      gpuwarden doctor --policy policies --cluster examples/cluster
    """
    files = {str(cert_dir / CERT_FILE): read_bytes(cert_dir / CERT_FILE, MAX_MANIFEST_BYTES)} if cert_dir else {}
    survey = cluster.survey(cluster.policy(policy_dir, required=False))
    faults = examine(survey, files)
    severities = Counter(each.severity for each in faults)
    if output == "json":
        echo_json([each.to_json() for each in faults])
    else:
        totals, shown = Counter(each.check for each in faults), Counter[str]()
        for fault in faults:
            shown[fault.check] += 1
            if shown[fault.check] <= _MAX_OF_A_CHECK:
                severity = styled(f"{fault.severity.upper():7}", SEVERITY_COLOURS[fault.severity])
                echo(f"{severity} {printable(fault.message)} [{fault.check}]", paragraph(fault.advice, " " * 8), "")
            elif shown[fault.check] == _MAX_OF_A_CHECK + 1:
                echo(f"        And {totals[fault.check] - _MAX_OF_A_CHECK} more like these; -o json lists all.", "")
        state = survey.state
        echo(
            f"{counted(severities['error'], 'error')} and {counted(severities['warning'], 'warning')} in "
            f"{counted(len(state.nodes.all()), 'node')}, {counted(len(state.pods), 'pod')} and "
            f"{counted(len(state.policy.queues), 'queue')}."
        )
    if severities["error"] or severities["warning"]:
        raise SystemExit(1)
