"""Recognises a published network inside a model, by the names of its layers."""

from dataclasses import dataclass

from keras import layers

from keras_deepconv.passes.graph import Graph, Step, has_kernel

IMAGENET_CLASS_COUNT = 1000


@dataclass(frozen=True)
class Backbone:
    """A family of networks.

    Attributes:
        convention: What its first convolution takes, as its `preprocess_input` makes it.
        markers: Names of layers that no other family has together.
        top: The names of the dense layers that its builder puts on top.
    """

    name: str
    convention: str
    markers: tuple[str, ...]
    top: tuple[str, ...] = ("predictions",)


GOOGLENET = Backbone("GoogLeNet", "caffe", ("conv1_7x7_s2", "inception_3a_output"))
VGG = Backbone("VGG", "caffe", ("block1_conv1", "block1_pool"), ("fc1", "fc2", "predictions"))
_BACKBONES = (
    GOOGLENET,
    VGG,
    Backbone("ResNet", "caffe", ("conv1_conv", "conv1_bn", "conv2_block1_add")),
    Backbone("ResNetV2", "tf", ("conv1_conv", "conv2_block1_preact_bn")),
    Backbone("DenseNet", "torch", ("conv1_conv", "conv2_block1_concat")),
    Backbone("MobileNet", "tf", ("conv1", "conv_dw_1", "conv_pw_1"), top=()),
    Backbone("MobileNetV2", "tf", ("Conv1", "bn_Conv1", "expanded_conv_depthwise")),
    Backbone("MobileNetV3", "tf", ("conv", "conv_bn", "expanded_conv_depthwise"), top=()),
    Backbone("InceptionV3", "tf", ("mixed0", "mixed1", "mixed2")),
    Backbone("Xception", "tf", ("block1_conv1", "block2_sepconv1")),
)


def find_backbone(graph: Graph, first: Step) -> Backbone | None:
    """The family of the network that begins at the step `first`, if we know it."""
    reached, names = {first.output}, {first.layer.name}
    for step in graph.steps:
        if reached.intersection(step.inputs):
            reached.add(step.output)
            names.add(step.layer.name)
    return next((one for one in _BACKBONES if names.issuperset(one.markers)), None)


def has_builders_top(graph: Graph, backbone: Backbone) -> bool:
    """Whether the dense layers are those of the family's builder, for any number of classes."""
    names = {step.layer.name for step in graph.steps if isinstance(step.layer, layers.Dense)}
    return bool(names) and names == set(backbone.top)


def has_imagenet_top(graph: Graph) -> bool:
    """Whether `graph` is a published network with the builder's own top for 1,000 classes."""
    if graph.shapes()[graph.output] != (IMAGENET_CLASS_COUNT,):
        return False
    backbones = [find_backbone(graph, step) for step in first_convolutions(graph)]
    # MobileNet classifies with a convolution.
    last = [step.layer.name for step in graph.steps if hasattr(step.layer, "kernel")][-1:]
    if last in (["conv_preds"], ["logits"]) and all(backbones):
        return True
    return bool(backbones) and all(one and has_builders_top(graph, one) for one in backbones)


def first_convolutions(graph: Graph) -> list[Step]:
    """The steps with a kernel that no other such step comes before."""
    found = []
    learned: set[int] = set()
    for step in graph.steps:
        if learned.intersection(step.inputs):
            learned.add(step.output)
        elif has_kernel(step.layer):
            learned.add(step.output)
            found.append(step)
    return found


def is_also_in_keras(graph: Graph) -> bool:
    """Whether a VGG is column D or E without batch norm, which keras.applications builds too."""
    by_name = {step.layer.name: step.layer for step in graph.steps}
    third = by_name.get("block3_conv3")
    return third is not None and third.kernel_size == (3, 3) and "block1_conv1_bn" not in by_name
