"""Train a single-threaded PyTorch DeepFM for `stream.py speed`. Only training steps are timed.

usage: stream_pytorch.py TEST_FILE TRAINING_FILE...
"""

import json
import sys
import time

import numpy as np
import pyarrow.parquet as pq
import torch
from sklearn.metrics import log_loss, roc_auc_score

BUCKET_COUNT, EMBEDDING_WIDTH, BATCH_SIZE = 200_000, 16, 1024


def read_tensors(file: str) -> list[torch.Tensor]:
    """Returns the standardized log counts, the embedding row indices and the labels."""
    table = pq.read_table(file)
    counts = np.stack([table[f"I{i + 1}"].fill_null(0).to_numpy() for i in range(13)], axis=1)
    embedding_ids = []
    for j in range(26):
        digits = table[f"C{j + 1}"].fill_null("00000000").combine_chunks().buffers()[2].to_pybytes()
        ids = np.frombuffer(bytes.fromhex(digits[: 8 * len(table)].decode()), np.uint32)
        embedding_ids.append(j * BUCKET_COUNT + ids.astype(np.int64) % BUCKET_COUNT)
    numbers = np.log1p(counts)
    numbers = (numbers - numbers.mean(0)) / numbers.std(0)
    labels = torch.tensor(table["click"].to_numpy()).float()
    return [torch.tensor(numbers).float(), torch.tensor(np.stack(embedding_ids, axis=1)), labels]


def main(test: str, files: list[str]) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    embedding = torch.nn.Embedding(26 * BUCKET_COUNT, 1 + EMBEDDING_WIDTH, sparse=True)
    torch.nn.init.normal_(embedding.weight, std=0.01)
    mlp = torch.nn.Sequential()
    for inputs, units in [(13 + 26 * EMBEDDING_WIDTH, 256), (256, 128), (128, 64)]:
        mlp.extend([torch.nn.Linear(inputs, units), torch.nn.ReLU()])
    mlp.append(torch.nn.Linear(64, 1))

    def compute_logits(numbers: torch.Tensor, embedding_ids: torch.Tensor) -> torch.Tensor:
        linear, fields = embedding(embedding_ids).split([1, EMBEDDING_WIDTH], dim=2)
        pairs = (fields.sum(1) ** 2 - (fields**2).sum(1)).sum(1) / 2
        return linear.sum((1, 2)) + pairs + mlp(torch.cat([numbers, fields.flatten(1)], 1))[:, 0]

    optimizer = torch.optim.Adagrad([embedding.weight, *mlp.parameters()], lr=0.01)
    seconds, row_count = 0.0, 0
    for file in files:
        columns = read_tensors(file)
        row_count += len(columns[0])
        seconds -= time.process_time()
        for numbers, embedding_ids, labels in zip(
            *(column.split(BATCH_SIZE) for column in columns), strict=True
        ):
            optimizer.zero_grad()
            torch.nn.BCEWithLogitsLoss()(compute_logits(numbers, embedding_ids), labels).backward()
            optimizer.step()
        seconds += time.process_time()
    numbers, embedding_ids, labels = read_tensors(test)
    with torch.no_grad():
        batches = zip(numbers.split(BATCH_SIZE), embedding_ids.split(BATCH_SIZE), strict=True)
        probabilities = torch.cat([compute_logits(*batch) for batch in batches]).sigmoid()
    measurements = {
        "cpu_us_per_row": round(seconds / row_count * 1e6, 2),
        "auc": round(roc_auc_score(labels, probabilities), 5),
        "log_loss": round(log_loss(labels, probabilities), 5),
    }
    print(json.dumps(measurements))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
