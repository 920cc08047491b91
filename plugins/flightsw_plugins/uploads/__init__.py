"""Carries signed plugins from the ground to the satellites, and their answers back."""

from dataclasses import dataclass

from flightsw import Ground, Satellite, Service, filled_in, hookimpl, on_boot, on_message
from flightsw_plugins.uploads import messages, onboard
from flightsw_plugins.uploads.messages import ImageReport, SignedImage
from flightsw_plugins.uploads.sending import ImageSender


@dataclass(frozen=True)
class Uploads(Service):
    """Sends each upload until every satellite has answered. It flies only in a mission that may have one."""

    name = "uploads"
    declares = messages.DECLARED

    enabled: bool = filled_in(False)

    @on_boot(Ground)
    async def send_images(self, ground: Ground) -> None:
        ground.memory["sender"] = sender = ImageSender(ground)
        await sender.run()

    @on_message(ImageReport, Ground)
    async def hear_report(self, ground: Ground, report: ImageReport) -> None:
        ground.memory["sender"].hear(report)

    @on_message(SignedImage, Satellite)
    async def take_image(self, satellite: Satellite, upload: SignedImage) -> None:
        onboard.take(satellite, upload)

    @on_boot(Satellite)
    async def watch_trial(self, satellite: Satellite) -> None:
        await onboard.watch_trial(satellite)


@hookimpl
def services() -> list[type[Service]]:
    return [Uploads]
