"""IBM's quantum computers, through qiskit-ibm-runtime.

The client has habits that can cost money, and each is met here or in the ground's ledger:

- it posts a job again after a 5xx, though the service may have stored the first, so its retries are off;
- it picks an instance by itself, perhaps a paid one, so an account with several must name one;
- it only warns of an exhausted quota, so the quota is offered for the ledger to check;
- its reads never time out, so the process bounds every request.

Jobs go in job mode, which every plan has. Each carries the run's tag and its own key, by which it is found
again.
"""

from contextlib import suppress
from hashlib import sha256
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2
from qiskit_ibm_runtime.accounts.exceptions import AccountsError
from qiskit_ibm_runtime.exceptions import IBMInputValueError, RuntimeInvalidStateError, RuntimeJobNotFound
from requests import RequestException
from requests.adapters import HTTPAdapter

from flightsw import InputError, QpuError
from flightsw.qpu.messages import Description, Listing, Progress, Submit
from flightsw_hil.devices import REPETITION_DELAY_S, Device, counts_of
from flightsw_hil.transpiling import Transpiled

LONGEST_JOB_S = 3 * 3600
KEY_TAG = "key-"
ACCOUNT_HELP = (
    "Set QISKIT_IBM_TOKEN to your API key and QISKIT_IBM_INSTANCE to your instance's CRN, or save them with "
    "QiskitRuntimeService.save_account()."
)


class IbmDevice(Device):
    def __init__(self, name: str | None) -> None:
        super().__init__(None, None)
        self._name = name
        self._service: Any = None

    def secrets(self) -> list[str]:
        return [self._service.active_account()["token"]] if self._service else _saved_tokens()

    def open(self, circuits: list[QuantumCircuit], device: str | None) -> Description:
        self._service = _log_in()
        self.backend = self._choose(device or self._name, circuits)
        session = self.backend._api_client._session
        session.mount(session.base_url, HTTPAdapter(max_retries=0))
        self.repetition_delay_s = getattr(
            self.backend.configuration(), "default_rep_delay", REPETITION_DELAY_S
        )
        account = sha256(self._service.active_instance().encode()).hexdigest()[:16]
        queued_jobs = self.backend.status().pending_jobs
        return Description(self.backend.name, self.backend.target.num_qubits, account, queued_jobs)

    def _choose(self, name: str | None, circuits: list[QuantumCircuit]) -> Any:
        qubits = max((circuit.num_qubits for circuit in circuits), default=1)
        dynamic = any(circuit.has_control_flow_op() for circuit in circuits)
        try:
            if name:
                return self._service.backend(name if "_" in name else f"ibm_{name}")
            return self._service.least_busy(
                min_num_qubits=qubits,
                filters=(lambda backend: "if_else" in backend.target) if dynamic else None,
            )
        except QiskitBackendNotFoundError:
            names = ", ".join(backend.name for backend in self._service.backends())
            if not names:  # The client turns any failure to list devices into an empty list.
                raise QpuError("IBM listed no devices for this instance") from None
            wanted = (
                f'named "{name}"'
                if name
                else f"online with {qubits} qubits{' and dynamic circuits' * dynamic}"
            )
            raise InputError(
                f"training.backend: your instance has no device {wanted}. It has: {names}."
            ) from None

    def quota_s(self) -> float | None:
        usage = self._service.usage()
        remaining_s: float | None = usage.get("usage_remaining_seconds")
        return 0.0 if usage.get("usage_limit_reached") else remaining_s

    def submit(self, transpiled: Transpiled, order: Submit) -> str:
        options = {
            "max_execution_time": min(order.limit_s, LONGEST_JOB_S),
            "environment": {"job_tags": [order.run_tag, KEY_TAG + order.key]},
        }
        return str(self._start(SamplerV2(self.backend, options), transpiled, order.batch).job_id())

    def find(self, run_tag: str) -> list[Listing]:
        return [
            Listing(job.job_id(), tag.removeprefix(KEY_TAG), job.backend().name)
            for job in self._service.jobs(limit=None, job_tags=[run_tag])
            for tag in job.tags
            if tag.startswith(KEY_TAG)
        ]

    def poll(self, job_id: str) -> Progress:
        try:
            job = self._service.job(job_id)
        except RuntimeJobNotFound:
            return Progress("failed", "IBM no longer has it")
        match job.status():
            case "DONE":
                return Progress("done", counts=counts_of(job.result()))
            case "ERROR":
                return Progress("failed", " ".join(job.error_message().split()))
            case "CANCELLED":
                return Progress("cancelled")
            case status:
                return Progress("queued", status.lower())

    def bill_s(self, job_id: str) -> float | None:
        try:
            usage = self._service.job(job_id).metrics().get("usage", {})
        except RuntimeJobNotFound:
            return None
        charged_s: float | None = usage.get("qpu_charge_time_seconds")
        return None if usage.get("status", "pending") == "pending" else charged_s

    def cancel(self, job_id: str) -> None:
        with suppress(RuntimeInvalidStateError, RuntimeJobNotFound):
            self._service.job(job_id).cancel()


def _log_in() -> QiskitRuntimeService:
    try:
        service = QiskitRuntimeService()
        instances = [instance["name"] for instance in service.instances()]
    except (AccountsError, IBMInputValueError) as error:
        if isinstance(error.__cause__, RequestException) or getattr(error.__cause__, "status_code", 0) >= 500:
            raise QpuError(f"IBM cannot be reached: {error.__cause__}") from None
        raise InputError(f"IBM account: {error.message} {ACCOUNT_HELP}") from None
    if len(instances) > 1 and "instance" not in service.active_account():
        raise InputError(
            f"IBM account: it has several instances ({', '.join(instances)}), and none is chosen to pay. "
            + ACCOUNT_HELP
        )
    return service


def _saved_tokens() -> list[str]:
    return [account["token"] for account in QiskitRuntimeService.saved_accounts().values()]
