"""The plugin's controls."""

from concurrent.futures import CancelledError

from magicgui.widgets import ComboBox, Container, ProgressBar, PushButton
from napari import Viewer
from napari.layers import Image
from napari.qt import get_qapp
from napari.utils.notifications import show_error
from qtpy.QtCore import QTimer

from boostdenoise.errors import BoostDenoiseError
from boostdenoise.napari_plugin.task import Task

_POLL_MILLISECONDS = 100


class Panel(Container):
    """Chooses the layers, shows a `Task`'s progress, and adds its result to the viewer."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer = napari_viewer
        self._task: Task | None = None
        self.image = ComboBox(label="Image", choices=self._images)
        self.first_stage = ComboBox(
            label="First stage",
            choices=lambda _: [("bundled network", None), *self._images(_)],
            tooltip="Another denoiser's result for the image, to improve on",
        )
        self.sequence_axis = ComboBox(
            label="Series along",
            choices=self._stack_axes,
            tooltip="The axis of time or depth, whose planes help to denoise each other",
        )
        self.effort = ComboBox(
            label="Effort", choices=["fast", "balanced", "best"], value="balanced"
        )
        self.start = PushButton(text="Denoise")
        self.progress = ProgressBar(label="Progress", max=100)
        self.cancel = PushButton(text="Cancel")
        choices = [self.image, self.first_stage, self.sequence_axis, self.effort]
        super().__init__(widgets=[*choices, self.start, self.progress, self.cancel])

        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._poll)
        self.image.changed.connect(self._on_image_changed)
        self.start.clicked.connect(self._start)
        self.cancel.clicked.connect(self._cancel)
        # Closing the panel or the viewer ends the work, which Python would wait for at exit.
        self.native_parent_changed.connect(self._cancel)
        self.native.destroyed.connect(self._cancel)
        get_qapp().aboutToQuit.connect(self._cancel)
        self._on_image_changed()

    def _images(self, _: object) -> list[tuple[str, Image]]:
        return [(layer.name, layer) for layer in self._viewer.layers if isinstance(layer, Image)]

    def _stack_sizes(self) -> dict[int, int]:
        """The number of planes along each of the chosen image's axes that has several."""
        shape = () if self.image.value is None else self.image.value.level_shapes[0]
        return {axis: int(size) for axis, size in enumerate(shape[:-2]) if size > 1}

    def _stack_axes(self, _: object) -> list[tuple[str, int | None]]:
        sizes = self._stack_sizes().items()
        return [("none", None), *((f"axis {axis} ({size} planes)", axis) for axis, size in sizes)]

    def _on_image_changed(self) -> None:
        sizes = self._stack_sizes()
        self.sequence_axis.reset_choices()
        self.sequence_axis.value = max(sizes, key=sizes.__getitem__, default=None)
        self._show_state()

    def _show_state(self) -> None:
        self.start.enabled = self._task is None and self.image.value is not None
        self.cancel.enabled = self._task is not None
        self.progress.value = 100 * self._task.share if self._task else 0

    def _start(self) -> None:
        options = {"sequence_axis": self.sequence_axis.value, "effort": self.effort.value}
        self._task = Task(self.image.value, self.first_stage.value, **options)
        self._timer.start(_POLL_MILLISECONDS)
        self._show_state()

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def _poll(self) -> None:
        if not (task := self._task) or not task.is_done():
            self._show_state()
            return
        self._timer.stop()
        self._task = None
        self._show_state()
        self._add_result(task)

    def _add_result(self, task: Task) -> None:
        try:
            self._viewer.add_layer(task.layer())
        except CancelledError:
            pass
        except (BoostDenoiseError, MemoryError) as error:
            show_error(str(error))
        else:
            task.source.visible = False  # With additive blending its noise would show through.
