"""The kinds of panel that the dashboard is made of, in one style."""

from collections.abc import Mapping
from typing import TypeVar

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    heatmap,
    prometheus,
    stat,
    timeseries,
)
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode, HeatmapColorScale
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATA_SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")

_Panel = TypeVar("_Panel", stat.Panel, timeseries.Panel, heatmap.Panel)


def _query(expression: str, legend: str, index: int = 0) -> prometheus.Dataquery:
    return (
        prometheus.Dataquery()
        .datasource(DATA_SOURCE)
        .ref_id(chr(ord("A") + index))
        .expr(expression)
        .legend_format(legend)
    )


def _describe(panel: _Panel, title: str, description: str, unit: str, empty: str) -> _Panel:
    return (
        panel.title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .unit(unit)
        .no_value(empty)
    )


def number(
    title: str,
    description: str,
    expression: str,
    *,
    unit: str,
    empty: str = "No data",
    color: str = "text",
    steps: Mapping[float, str] | None = None,
    legend: str = "",
) -> stat.Panel:
    """The present value, in `color` or that of the last step that it has reached.

    With a legend, each series is shown by name. `empty` is shown when there is no series.
    """
    thresholds = [model.Threshold(color=color)]
    thresholds += [model.Threshold(value, name) for value, name in (steps or {}).items()]
    return (
        _describe(stat.Panel(), title, description, unit, empty)
        .span(4)
        .height(4)
        # An instant query, so that a replica that has gone does not leave its last value behind.
        .with_target(_query(expression, legend or title).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(style.BigValueGraphMode.NONE)
        .color_mode(style.BigValueColorMode.VALUE)
        .text_mode(
            style.BigValueTextMode.VALUE_AND_NAME if legend else style.BigValueTextMode.VALUE
        )
        .thresholds(
            dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds)
        )
    )


def graph(
    title: str,
    description: str,
    queries: Mapping[str, str],
    *,
    unit: str,
    empty: str = "No data",
    width: int = 8,
    stacked: bool = False,
) -> timeseries.Panel:
    """Lines over time. `queries` maps a legend to its expression, and `width` is out of 24."""
    stacking = style.StackingMode.NORMAL if stacked else style.StackingMode.NONE
    panel = (
        _describe(timeseries.Panel(), title, description, unit, empty)
        .span(width)
        .height(8)
        .min(0)
        .fill_opacity(35 if stacked else 0)
        .stacking(common.StackingConfig().mode(stacking))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(style.LegendDisplayMode.LIST)
            .placement(style.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(style.TooltipDisplayMode.MULTI)
            .sort(style.SortOrder.DESCENDING)
        )
    )
    for index, (legend, expression) in enumerate(queries.items()):
        panel.with_target(_query(expression, legend, index).range())
    return panel


def heat_map(
    title: str, description: str, expression: str, *, bucket_unit: str, width: int = 8
) -> heatmap.Panel:
    """A histogram over time. The expression gives the rate of each `le` bucket."""
    return (
        _describe(heatmap.Panel(), title, description, "reqps", "No data")
        .span(width)
        .height(8)
        .max_data_points(100)
        .with_target(_query(expression, "{{le}}").format(PromQueryFormat.HEATMAP).range())
        .calculate(False)
        .y_axis(heatmap.YAxisConfig().unit(bucket_unit).axis_placement(style.AxisPlacement.LEFT))
        .cell_values(heatmap.CellValues().unit("reqps"))
        .color(
            heatmap.HeatmapColorOptions()
            .mode(HeatmapColorMode.SCHEME)
            .scheme("Oranges")
            .fill("dark-orange")
            .scale(HeatmapColorScale.EXPONENTIAL)
            .exponent(0.5)
            .steps(64)
        )
        .mode(style.TooltipDisplayMode.SINGLE)
    )
