"""What TensorBoard finds in a run's directory."""

import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata


def _events(directory):
    return EventAccumulator(str(directory / "logs"), {"tensors": 0}).Reload()


def scalars(directory):
    """Each tag's values, by step."""
    events = _events(directory)
    return {
        tag: {each.step: float(tf.make_ndarray(each.tensor_proto)) for each in events.Tensors(tag)}
        for tag in events.PluginTagToContent("scalars")
    }


def row(directory):
    """The name and the settings in the HParams table, or None if it has no such row."""
    events = _events(directory)
    if metadata.SESSION_START_INFO_TAG not in events.Tags()["tensors"]:
        return None
    content = events.SummaryMetadata(metadata.SESSION_START_INFO_TAG).plugin_data.content
    start = metadata.parse_session_start_info_plugin_data(content)
    return start.group_name, {k: v.string_value or v.number_value for k, v in start.hparams.items()}
