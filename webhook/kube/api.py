"""Raw JSON calls through the Kubernetes client, each with a timeout."""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
import yaml
from kubernetes import client, config

from webhook.files.documents import MAX_MANIFEST_BYTES, parse_documents, read_bytes
from webhook.files.errors import unusable
from webhook.files.tally import MAX_VALUES
from webhook.kube.pages import Page, read_page
from webhook.model.json_text import BadJson, read_json
from webhook.model.raw import Json

JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
# The API server counts the rest of the list for each page, so small pages cost it more.
PAGE_SIZE = 1000
_CONNECT_SECONDS = 3.0
_CONNECTIONS = 64
_BATCH_BYTES, _MORE_THAN_FRAMING = 2**18, 512
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_UNUSABLE = (config.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError)

Query = Mapping[str, str | int]


class ApiError(Exception):
    """The status is 0 when there was no answer, so that a write may or may not have happened."""

    def __init__(self, status: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(f"{status}: {message}" if status else message)
        self.status = status
        self.retry_after = retry_after


@dataclass(frozen=True, slots=True)
class Connection:
    """With no kubeconfig, the pod's service account is used. ~/.kube/config is never read unasked."""

    kubeconfig: str | None = None
    context: str | None = None

    def namespace(self) -> str:
        """The one that kubectl would use."""
        with contextlib.suppress(*_UNUSABLE):
            if not self.kubeconfig:
                return _OWN_NAMESPACE.read_text().strip()
            contexts, current = config.list_kube_config_contexts(self.kubeconfig)
            chosen = next((each for each in contexts if each["name"] == self.context), current)
            return str(chosen["context"].get("namespace") or "default")
        return "default"


class Api:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._reloading = threading.Lock()
        self._client = _connect(connection)

    @property
    def host(self) -> str:
        return str(self._client.configuration.host)

    def get(self, path: str, query: Query | None = None, timeout: float = 10.0) -> Json:
        return self.request("GET", path, query=query, timeout=timeout)

    def find(self, path: str, timeout: float = 10.0) -> Json | None:
        try:
            return self.get(path, timeout=timeout)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        content_type: str = "application/json",
        timeout: float = 40.0,
    ) -> Json:
        try:
            result: Json = read_json(self._open(method, path, body, query, content_type, timeout).data)
        except (urllib3.exceptions.HTTPError, BadJson) as error:
            raise self._no_answer(error) from None
        return result

    def pages(self, path: str, query: Query) -> Iterator[Page]:
        """The server makes the next page while the caller reads this one."""
        query = {**query, "limit": PAGE_SIZE}
        page = self.page(path, query)
        with ThreadPoolExecutor(1, "next-page") as pool:
            while page.metadata.more:
                following = pool.submit(self.page, path, {**query, "continue": page.metadata.more})
                yield page
                page = following.result()
        yield page

    def page(self, path: str, query: Query) -> Page:
        try:
            return read_page(self._open("GET", path, None, query, "application/json", 30.0).data)
        except (urllib3.exceptions.HTTPError, BadJson) as error:
            raise self._no_answer(error) from None

    def watch(
        self, path: str, version: str, seconds: int, silence: float, query: Query | None = None
    ) -> Iterator[list[Json]]:
        """Events in the batches that they arrive in. The server ends it after `seconds`."""
        query = {
            **(query or {}),
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
        }
        response, rest = self._open("GET", path, None, query, "application/json", silence), b""
        try:
            while chunk := _read_waiting(response):
                *lines, rest = (rest + chunk).split(b"\n")
                if lines:
                    yield [read_json(line) for line in lines if line]
        except (urllib3.exceptions.HTTPError, OSError, BadJson) as error:
            raise self._no_answer(error) from None
        finally:
            if not response.isclosed():
                response.close()
            response.release_conn()

    def _open(
        self, method: str, path: str, body: object, query: Query | None, content_type: str, timeout: float
    ) -> Any:
        api_client = self._client
        headers = {"Accept": "application/json", "Content-Type": content_type}
        try:
            _, url, headers, _, _ = api_client.param_serialize(
                method,
                path,
                query_params=list((query or {}).items()),
                header_params=headers,
                auth_settings=["BearerToken"],
            )
            response = api_client.call_api(method, url, headers, body, None, (_CONNECT_SECONDS, timeout)).response
            if response.status < 300:
                return response
            message = _status_message(response.data)
        except (urllib3.exceptions.HTTPError, client.ApiException, config.ConfigException, OSError) as error:
            raise self._no_answer(error) from None
        if response.status == 401:
            self._reload_credentials(api_client)
        retry_after = response.headers.get("Retry-After", "")
        raise ApiError(response.status, message, float(retry_after) if retry_after.isdigit() else 0.0)

    def _reload_credentials(self, refused: Any) -> None:
        with self._reloading:
            if self._client is refused:
                try:
                    self._client = _connect(self._connection)
                except Exception as error:
                    raise ApiError(
                        401, f"the credentials were refused, and reading them again failed: {error}"
                    ) from None

    def _no_answer(self, error: Exception) -> ApiError:
        return ApiError(0, f"no answer from {self.host}: {error}")


def _read_waiting(response: Any) -> bytes:
    """All that has arrived. Taking the lock for each event, a watch would fall ever further behind a burst."""
    data = bytearray()
    while chunk := response.read1(_BATCH_BYTES):
        data += chunk
        if len(data) >= _BATCH_BYTES or response.isclosed() or not _has_more(response):
            break
    return bytes(data)


def _has_more(response: Any) -> bool:
    """A few bytes may be only the end of the last chunk, and a read would then wait for the next event."""
    if not urllib3.util.wait_for_read(response, 0):
        return False
    with socket.fromfd(response.fileno(), socket.AF_INET, socket.SOCK_STREAM) as below_tls:
        return len(below_tls.recv(_MORE_THAN_FRAMING, socket.MSG_PEEK)) == _MORE_THAN_FRAMING


def version_of(obj: Json) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _connect(connection: Connection) -> Any:
    settings = client.Configuration()
    try:
        if connection.kubeconfig:
            if not (files := list(filter(os.path.isfile, connection.kubeconfig.split(os.pathsep)))):
                raise unusable(connection.kubeconfig, "there is no such kubeconfig file")
            for file in files:
                _require_within_limits(file)
            config.load_kube_config(connection.kubeconfig, connection.context, settings, persist_config=False)
        else:
            config.load_incluster_config(settings)
    except _UNUSABLE as error:
        raise unusable(connection.kubeconfig or "the service account", f"is not a usable kubeconfig: {error}") from None
    settings.connection_pool_maxsize = _CONNECTIONS
    settings.retries = False
    api_client = client.ApiClient(settings)
    api_client.user_agent = "gpuwarden"
    return api_client


def _require_within_limits(file: str) -> None:
    """The client's own reader has none, and would take minutes over a large file that is no kubeconfig."""
    if os.path.getsize(file) > MAX_VALUES:
        list(parse_documents(file, read_bytes(Path(file), MAX_MANIFEST_BYTES)))


def _status_message(body: bytes) -> str:
    try:
        return str(read_json(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body[:200].decode(errors="replace").strip()
