import pytest
import torch
from torch_geometric.data import HeteroData

from helpers import named_edges
from lightrec import InteractionData, LightrecError


def test_a_split_survives_the_round_trip():
    data = InteractionData(name="demo")
    graph = data.to_hetero_data()
    assert graph.validate()
    assert torch.equal(graph["user", "item"].edge_index, data.dataset.edges["train"])
    assert torch.equal(graph["item", "user"].edge_index, data.dataset.edges["train"].flip(0))
    assert InteractionData.from_hetero_data(graph).dataset.matches(data.dataset)


def test_a_plain_graph_is_split_by_its_times():
    graph = HeteroData()
    rates = graph["person", "rates", "film"]
    rates.edge_index, rates.time = torch.tensor([[0, 0, 1], [4, 2, 2]]), torch.tensor([1, 9, 5])
    rates.edge_weight = torch.tensor([2.5, 1, 3])
    dataset = InteractionData.from_hetero_data(graph, weight_column="edge_weight").dataset
    assert named_edges(dataset, "test") == [("0", "2")]
    assert dataset.weights["train"].tolist() == [2.5, 3]

    graph["person", "follows", "person"].edge_index = torch.tensor([[0], [1]])
    with pytest.raises(LightrecError, match="Say which edge_type"):
        InteractionData.from_hetero_data(graph)
    chosen = InteractionData.from_hetero_data(graph, ("person", "rates", "film"), weight_column="edge_weight")
    assert chosen.dataset.matches(dataset)
