"""A view with controls in JupyterLab, and without them in a report or where widgets are lacking."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from spanlab.markup import block
from spanlab.progress import in_open_notebook


class Interactive(ABC):
    """A saved notebook keeps only a reference to a widget, and so none of the text in it."""

    @abstractmethod
    def html(self, **values: Any) -> str:
        """The view for those values of the controls. With none, it is the static view."""

    @abstractmethod
    def _controls(self, widgets: Any) -> Mapping[str, Any]: ...

    def _repr_html_(self) -> str:
        return block(self.html())

    def widget(self) -> Any:
        import ipywidgets

        controls, view = self._controls(ipywidgets), ipywidgets.HTML()

        def redraw(_: object = None) -> None:
            view.value = block(self.html(**{name: own.value for name, own in controls.items()}))

        for control in controls.values():
            control.observe(redraw, "value")
        redraw()
        row = ipywidgets.Box(list(controls.values()), layout={"flex_flow": "row wrap"})
        return ipywidgets.VBox([row, view])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if in_open_notebook() and find_spec("ipywidgets"):
            bundle = self.widget()._repr_mimebundle_()
        else:
            bundle = {"text/html": self._repr_html_()}
        display(bundle | {"text/plain": repr(self)}, raw=True)  # type: ignore[no-untyped-call]
