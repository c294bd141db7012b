import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric.nn import LightGCN as PyGLightGCN

from helpers import assert_same_with_gradients, given_split, set_up
from lightrec import LightrecError, Progress
from lightrec.encoders import GNN, MF, NGCF, LightGCN, Popular
from lightrec.testing import small_dataset


@pytest.fixture
def graph():
    return small_dataset().graph


def assert_encodes(encoder, expected):
    assert_same_with_gradients(encoder().vectors, expected, encoder.parameters())


def dense_ngcf(encoder, averaging, combination, normalize):
    vectors, layers = encoder.table, [encoder.table]
    for layer in encoder.convolutions:
        mixed = averaging @ vectors
        vectors = F.leaky_relu(layer.plain(mixed), 0.2) + F.leaky_relu(layer.interaction(mixed * vectors), 0.2)
        layers.append(vectors / vectors.norm(dim=1, keepdim=True) if normalize else vectors)
    return {"concat": torch.cat(layers, dim=1), "last": layers[-1], "mean": sum(layers) / len(layers)}[combination]


def dense_averaging(graph):
    linked = torch.eye(graph.num_nodes)
    linked[*graph.edge_index()] = 1
    return linked / linked.sum(1, keepdim=True)


@pytest.mark.parametrize("layers", [0, 1, 3])
def test_lightgcn_agrees_with_pyg(graph, layers):
    encoder, reference = set_up(LightGCN(8, layers), graph), PyGLightGCN(graph.num_nodes, 8, layers)
    reference.embedding.weight = encoder.table
    assert_encodes(encoder, reference.get_embedding(graph.edge_index()))


def test_a_spectral_start_points_each_node_along_its_singular_vectors(graph):
    left, _, right = torch.linalg.svd(graph.normalized_matrix().dense())
    expected = F.normalize(torch.cat([left[:, :3], right[:3].T]))
    table = set_up(LightGCN(3, init_std=1e-9, spectral_std=0.5), graph).table
    has_edges = torch.cat([graph.user_degrees, graph.item_degrees]) > 0
    table, expected = table[has_edges], expected[has_edges]
    assert_close(table @ table.T, 3 * 0.5**2 * expected @ expected.T, atol=0.03, rtol=0)


def test_sampled_neighbours_are_the_graph_on_average_and_serve_training_alone(graph):
    encoder, whole = set_up(LightGCN(4, 1, neighbours=2), graph), graph.normalized_adjacency().dense()
    samples = []
    for _ in range(400):
        encoder.start_epoch(Progress(0, 1))
        samples.append(encoder.in_training.matrix.dense())
    assert_encodes(encoder, (encoder.table + samples[-1] @ encoder.table) / 2)
    assert_close(torch.stack(samples).mean(0), whole, atol=0.09, rtol=0)
    assert torch.equal(samples[0].count_nonzero(1), whole.count_nonzero(1).clamp(max=2))
    embeddings = encoder()
    assert_close(embeddings.combine([layer.vectors for layer in embeddings.layers]), embeddings.vectors)
    assert_encodes(encoder.eval(), (encoder.table + whole @ encoder.table) / 2)


def test_lazy_layers_carry_gradients_even_when_first_read_without(graph):
    embeddings = set_up(LightGCN(8, 2), graph)()
    with torch.no_grad():
        layers = embeddings.layers
    assert [layer.vectors.requires_grad for layer in layers] == [True] * 3


def test_mf_is_its_table(graph):
    encoder = set_up(MF(8), graph)
    assert_close(encoder().items(torch.tensor([3])), encoder.table[[graph.num_users + 3]])


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("combination", "width"), [("concat", 24), ("last", 8), ("mean", 8)])
def test_ngcf_agrees_with_a_dense_version(graph, combination, width, normalize):
    encoder = set_up(NGCF(8, 2, combination, normalize, dropout=0), graph)
    assert encoder().dim == width
    assert_encodes(encoder, dense_ngcf(encoder, dense_averaging(graph), combination, normalize))


def test_ngcfs_biases_can_start_as_its_authors_do():
    largest = [
        float(NGCF(xavier_biases=wide).convolutions[0].plain.bias.detach().abs().max()) for wide in (False, True)
    ]
    assert largest[0] <= 0.125 and 0.25 < largest[1] <= 0.304


def test_ngcf_edge_dropout_thins_each_direction_and_keeps_gradients_right(graph):
    encoder = set_up(NGCF(8, 2, dropout=0, edge_dropout=0.5), graph)
    encoder.start_epoch(Progress(0, 1))
    thinned = encoder.dropped_out.multiply(torch.eye(graph.num_nodes))
    kept = thinned != 0
    assert 0.35 < kept.sum() / dense_averaging(graph).count_nonzero() < 0.65 and not torch.equal(kept, kept.T)
    assert_close(thinned[kept], 2 * dense_averaging(graph)[kept])
    assert_encodes(encoder, dense_ngcf(encoder, thinned, "concat", True))


@pytest.mark.parametrize(
    ("kind", "rates"), [(NGCF, {"dropout": 0.5}), (NGCF, {"edge_dropout": 0.5}), (GNN, {"dropout": 0.5})]
)
def test_dropout_acts_in_training_only(graph, kind, rates):
    dropping, plain = set_up(kind(**{"dropout": 0, **rates}), graph), set_up(kind(dropout=0), graph)
    plain.load_state_dict(dropping.state_dict())
    dropping.start_epoch(Progress(0, 1))
    assert not torch.allclose(dropping().vectors, plain().vectors)
    assert torch.equal(dropping.eval()().vectors, plain.eval()().vectors)


def test_the_sparse_product_survives_mixed_precision():
    encoder = set_up(LightGCN(1, 1), given_split("ax ay bx").dataset.graph)
    encoder.table.data = torch.tensor([[0.0], [0], [1], [2]])
    with torch.autocast("cpu", torch.bfloat16):
        embeddings = encoder()
        first_layer = embeddings.layers[1].users()
    assert first_layer[0].item() == pytest.approx(1.914, abs=0.02)
    (first_layer.sum() + embeddings.vectors.sum()).backward()
    assert encoder.table.grad.isfinite().all()


def test_popular_counts_training_edges_only():
    graph = given_split("ax ay bx", test="by bz").dataset.graph
    scores = set_up(Popular(), graph).ranker().scores(torch.tensor([0, 1]), graph.matrix)
    assert scores.tolist() == [[2, 1, 0]] * 2


@pytest.mark.parametrize(
    ("conv", "arguments"),
    [
        *((name, {}) for name in ["SAGEConv", "GraphConv", "GINConv", "LGConv", "GCNConv", "TransformerConv"]),
        ("SAGEConv", {"aggr": "max"}),
        ("SAGEConv", {"aggr": "std"}),
        ("GATConv", {"heads": 2}),
        ("APPNP", {"K": 2, "alpha": 0.1}),
    ],
)
def test_gnn_stacks_the_pyg_layer(graph, conv, arguments):
    encoder = set_up(GNN(conv, arguments, dim=8, combination="concat"), graph)
    first, second = encoder.convolutions
    assert type(first).__name__ == conv
    hidden = first(encoder.table, graph.edge_index())
    expected = torch.cat([encoder.table, hidden, second(hidden.relu(), graph.edge_index())], dim=1)
    assert_encodes(encoder, expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"conv": "SageConv"}, "Did you mean SAGEConv"),
        ({"conv": "RGCNConv"}, "RGCNConv does not work with only vectors"),
        ({"conv": "GATConv", "conv_args": {"heads": 2}}, "Use concat or last"),
        ({"conv": "GATConv", "conv_args": {"haeds": 2}}, "haeds"),
        ({"conv": "GCNConv", "conv_args": {"cached": True}}, "must not be cached"),
    ],
)
def test_gnn_refuses_what_cannot_work(settings, message):
    with pytest.raises(LightrecError, match=message):
        GNN(**settings)
