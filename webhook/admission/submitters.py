"""Who a workload belongs to: whoever created it, or the Deployment, CronJob or their like that it was made for."""

from webhook.admission.review import Request, Response
from webhook.model import keys
from webhook.model.raw import Json, Raw
from webhook.mutation.patches import difference, set_at
from webhook.policy.compiled import Policy
from webhook.workloads.controllers import makes_whole
from webhook.workloads.kueue_keys import LABELS, notice_unused_keys
from webhook.workloads.requests import Remarks

# Kubernetes' own controllers, whose owner references can be believed.
CONTROLLER_MANAGER, SYSTEM_ACCOUNTS = "system:kube-controller-manager", "system:serviceaccount:kube-system:"
_PATH = ("metadata", "annotations", keys.SUBMITTER)


def is_system_controller(user: str) -> bool:
    return user == CONTROLLER_MANAGER or (user.startswith(SYSTEM_ACCOUNTS) and user.endswith("-controller"))


def passes_submitter_on(user: str, policy: Policy) -> bool:
    return is_system_controller(user) or user in policy.settings.trusted_controllers


def mutate_controller(request: Request, obj: Json, policy: Policy) -> Response:
    """Writes the submitter onto it, over whatever it brought. This needs neither the state nor the Lease."""
    user = request.user_info.username
    if passes_submitter_on(user, policy):
        return Response()
    stored = Raw(request.old_object).at("metadata", "annotations").text(keys.SUBMITTER)
    remarks = Remarks()
    notice_unused_keys([Raw(obj)], (), remarks, LABELS if makes_whole(obj) else (keys.QUEUE,))
    return Response(patch=difference(obj, set_at(obj, _PATH, stored or user)), warnings=tuple(remarks.warnings))
