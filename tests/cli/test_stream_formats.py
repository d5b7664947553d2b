"""--stream on Parquet, compressed text and TFRecord files."""

import gzip
import struct
import zlib

import pandas as pd
from conftest import (
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    write_csv,
)
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from stream_helpers import DEEPFM_OPTIONS, SMALL_OPTIONS, make_click_log
from tensorboard.summary.writer.record_writer import RecordWriter


def make_example_class():
    """Build tf.train.Example from its published field numbers, for protobuf's serializer."""
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    field_types = descriptor_pb2.FieldDescriptorProto
    lists = {
        "Bytes": field_types.TYPE_BYTES,
        "Floats": field_types.TYPE_FLOAT,
        "Ints": field_types.TYPE_INT64,
    }
    for name, kind in lists.items():
        file.message_type.add(name=name).field.add(name="value", number=1, type=kind, label=3)
    feature = file.message_type.add(name="Feature")
    for number, name in enumerate(lists, 1):
        feature.field.add(name=name.lower(), number=number, type_name=name)
    entry = file.message_type.add(name="Entry")
    entry.field.add(name="key", number=1, type=field_types.TYPE_STRING)
    entry.field.add(name="value", number=2, type_name="Feature")
    file.message_type.add(name="All").field.add(name="entry", number=1, type_name="Entry", label=3)
    file.message_type.add(name="Example").field.add(name="features", number=1, type_name="All")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def write_tfrecord(frame, path):
    """Write `frame` as tf.train.Example records, framed by TensorBoard's writer."""
    example_type = make_example_class()
    writer = RecordWriter(gzip.open(path, "wb") if path.suffix == ".gz" else path.open("wb"))  # noqa: SIM115
    for row in frame.to_dict("records"):
        example = example_type()
        for key, cell in row.items():
            feature = example.features.entry.add(key=key).value
            for value in cell if isinstance(cell, list) else [cell]:
                if isinstance(value, str):
                    feature.bytes.value.append(value.encode())
                else:
                    (feature.ints if isinstance(value, int) else feature.floats).value.append(value)
        writer.write(example.SerializeToString())
    writer.close()
    return path


def test_every_format_gives_same_model(tmp_path):
    frame = make_click_log(1500, 0).sort_index(axis=1)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=400)
    files = [
        tmp_path / "a.parquet",
        write_csv(frame, tmp_path / "a.tsv.gz", sep="\t"),
        write_tfrecord(frame, tmp_path / "a.tfrecord"),
        write_tfrecord(frame, tmp_path / "a.tfrecord.gz"),
    ]
    models = [
        run_train(file, "click", tmp_path / f"{file.name}.m", *DEEPFM_OPTIONS) for file in files
    ]
    for model, file in zip(models, reversed(files), strict=True):
        pd.testing.assert_frame_equal(run_predict(model, file), run_predict(models[0], files[0]))
    kinds = {column["name"]: column["kind"] for column in run_inspect(models[0])["columns"]}
    assert kinds == {"item": "categorical", "price": "numeric", "user_id": "categorical"}


def test_tfrecord_lists_are_features(tmp_path):
    frame = make_click_log(2000, 0)
    frame["item"] = [[item, "any"] for item in frame["item"]]
    frame["price"] = [[price, 0.5] for price in frame["price"]]
    data = write_tfrecord(frame, tmp_path / "lists.tfrecord")
    model = run_train(data, "click", tmp_path / "m", *SMALL_OPTIONS, "--builders", "deepfm")
    assert run_inspect(model)["metrics"]["auc"] > 0.85


def test_corrupt_record_is_reported_with_its_offset(tmp_path):
    data = write_tfrecord(make_click_log(50, 0), tmp_path / "a.tfrecord")
    content = bytearray(data.read_bytes())
    second_record_offset = 16 + struct.unpack("<Q", content[:8])[0]
    content[second_record_offset + 20] ^= 1
    data.write_bytes(content)
    message = run_expecting_input_error(
        "train", data, "--label", "click", "--model-dir", tmp_path / "m", *DEEPFM_OPTIONS
    )
    assert f"a.tfrecord, record 2 at byte {second_record_offset} fails its checksum" in message
    assert not (tmp_path / "m").exists()


def test_zlib_and_empty_tfrecord_shards_are_read(tmp_path):
    data = write_tfrecord(make_click_log(300, 0), tmp_path / "a.tfrecord")
    for index, content in enumerate([b"", zlib.compress(b""), zlib.compress(data.read_bytes())]):
        (tmp_path / f"shard-{index}").write_bytes(content)
    model = run_train(tmp_path / "shard-*", "click", tmp_path / "m", *DEEPFM_OPTIONS)
    assert run_inspect(model)["rows"] == 300
    assert run_predict(model, tmp_path / "shard-*").equals(run_predict(model, data))


def test_feature_lists_of_sequence_examples_are_list_columns(tmp_path):
    def encode_field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    def encode_feature_list(name, words):
        features = (encode_field(1, encode_field(1, word.encode())) for word in words)
        steps = b"".join(encode_field(1, feature) for feature in features)
        return encode_field(2, encode_field(1, encode_field(1, name) + encode_field(2, steps)))

    def write_sequences(name):
        with (tmp_path / "sequences").open("wb") as file:
            for click, items in zip(frame.click, frame["item"], strict=True):
                context = example_type()
                context.features.entry.add(key="click").value.ints.value.append(click)
                record = context.SerializeToString() + encode_feature_list(name, items)
                RecordWriter(file).write(record)
        return tmp_path / "sequences"

    example_type = make_example_class()
    frame = make_click_log(300, 0)[["click", "item"]]
    frame["item"] = [["any", item] for item in frame["item"]]
    lists = write_tfrecord(frame, tmp_path / "lists")
    model = run_train(lists, "click", tmp_path / "m", *DEEPFM_OPTIONS)
    assert run_predict(model, write_sequences(b"item")).equals(run_predict(model, lists))
    message = run_expecting_input_error("predict", model, write_sequences(b"click"))
    assert "record 1: 'click' names both a context feature and a feature list" in message
