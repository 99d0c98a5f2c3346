"""Architectures that no library at hand has, written as their users write them."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Recurrent(nn.Module):
    """Embeds tokens, and tags each one."""

    def __init__(self, kind: type[nn.RNNBase], **options: object) -> None:
        super().__init__()
        self.embedding = nn.Embedding(1000, 128)
        self.layers = kind(128, 256, num_layers=2, batch_first=True, **options)
        self.head = nn.Linear(512 if options.get("bidirectional") else 256, 32)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.layers(self.embedding(tokens))[0]).log_softmax(-1)


class TextLineReader(nn.Module):
    """A CRNN."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(
                nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d((2, 1)))
                for a, b in ((1, 32), (32, 64), (64, 128), (128, 128))
            )
        )
        self.reader = nn.LSTM(256, 128, bidirectional=True)
        self.head = nn.Linear(256, 96)

    def forward(self, lines: Tensor) -> Tensor:
        return self.head(self.reader(self.features(lines).flatten(1, 2).permute(2, 0, 1))[0])


class GraphNetwork(nn.Module):
    """Three rounds of messages along edges, weighted by degree (GCN), or by attention (GAT)."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.layers = nn.ModuleList(nn.Linear(64, 64) for _ in range(3))
        self.score = nn.Linear(128, 1)

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        source, target = edges[0], edges[1]

        def collect(messages: Tensor) -> Tensor:
            zeros = torch.zeros(nodes.shape[0], messages.shape[1])
            return zeros.scatter_add(0, target[:, None].expand_as(messages), messages)

        degree = collect(torch.ones_like(source, dtype=torch.float32)[:, None]) + 1
        for layer in self.layers:
            hidden = layer(nodes)
            if self.kind == "gat":
                pairs = torch.cat([hidden[source], hidden[target]], 1)
                weight = functional.leaky_relu(self.score(pairs)).exp()
                gathered = collect(hidden[source] * weight) / (collect(weight) + 1e-6)
            elif self.kind == "gcn":
                gathered = collect(hidden[source] * (degree[source] * degree[target]).rsqrt())
            else:
                gathered = functional.normalize(collect(hidden[source]) / degree + hidden)
            nodes = (gathered + hidden).relu()
        return nodes


class EdgeConvolution(nn.Module):
    """A DGCNN, which finds the nearest neighbours in a cloud of points anew in each layer."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(6, 64), nn.Linear(128, 128)])

    def forward(self, points: Tensor) -> Tensor:
        features = points
        for layer in self.layers:
            squares = (points * points).sum(-1, keepdim=True)
            closeness = 2 * points @ points.transpose(1, 2) - squares - squares.transpose(1, 2)
            nearest = closeness.topk(16).indices
            neighbours = features[torch.arange(points.shape[0])[:, None, None], nearest]
            centres = features[:, :, None].expand_as(neighbours)
            features = layer(torch.cat([neighbours - centres, centres], -1)).relu().amax(2)
        return features.amax(1)


class Experts(nn.Module):
    """A mixture in which each expert computes only the tokens that chose it."""

    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(256, 8)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(256, 512), nn.SiLU(), nn.Linear(512, 256)) for _ in range(8)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        weights, choices = self.router(tokens).softmax(-1).topk(2)
        result = torch.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            rows, places = torch.where(choices == number)
            part = expert(tokens[rows]) * weights[rows, places, None]
            result = result.scatter_add(0, rows[:, None].expand_as(part), part)
        return result


class DiagonalStateSpace(nn.Module):
    """S4D: the recurrence is a long convolution, which Fourier transforms compute."""

    def __init__(self) -> None:
        super().__init__()
        self.decay = nn.Parameter(torch.rand(64, 16, 1) / 10)
        self.frequency = nn.Parameter(torch.rand(64, 16, 1))
        self.mix = nn.Conv1d(64, 128, 1)

    def forward(self, signal: Tensor) -> Tensor:
        length = signal.shape[-1]
        time = torch.arange(length)
        kernel = ((-self.decay * time).exp() * (self.frequency * time).cos()).mean(1)
        spectra = [torch.fft.rfft(functional.pad(x, (0, length))) for x in (signal, kernel)]
        filtered = torch.fft.irfft(spectra[0] * spectra[1], n=2 * length)[..., :length]
        return functional.glu(self.mix(functional.gelu(filtered + signal)), 1)


class LinearRecurrence(nn.Module):
    """A minGRU, whose recurrence is a running sum."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(256, 512)
        self.out = nn.Linear(256, 256)

    def forward(self, tokens: Tensor) -> Tensor:
        gate, value = self.project(tokens).chunk(2, -1)
        kept = (functional.logsigmoid(gate) / 16).cumsum(1)
        return self.out(kept.exp() * ((-gate).sigmoid() * value * (-kept).exp()).cumsum(1))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def block(a: int, b: int) -> nn.Module:
            return nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.GroupNorm(8, b), nn.SiLU())

        self.down = nn.ModuleList([block(3, 32), block(32, 64), block(64, 128)])
        self.up = nn.ModuleList([block(192, 64), block(96, 32)])
        self.head = nn.Conv2d(32, 4, 1)

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.down[0](image)]
        for block in self.down[1:]:
            skips.append(block(functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for block in self.up:
            skip = skips.pop()
            x = functional.interpolate(x, size=skip.shape[2:], mode="bilinear")
            x = block(torch.cat([x, skip], 1))
        return self.head(x).softmax(1)


class Upscaler(nn.Module):
    """An ESPCN."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 64, 5, padding=2, padding_mode="reflect"),
            nn.PReLU(64),
            nn.Conv2d(64, 32, 3, padding=1),
            nn.InstanceNorm2d(32),
            nn.Conv2d(32, 27, 3, padding=1),
            nn.PixelShuffle(3),
        )

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(image) + functional.interpolate(image, scale_factor=3, mode="bicubic")


class Vocoder(nn.Module):
    """In the manner of HiFi-GAN, with BigVGAN's periodic activation."""

    def __init__(self) -> None:
        super().__init__()
        widths = 128, 64, 32
        self.first = nn.Conv1d(80, 256, 7, padding=3)
        self.ups = nn.ModuleList(nn.ConvTranspose1d(2 * n, n, 8, 4, 2) for n in widths)
        self.blocks = nn.ModuleList(nn.Conv1d(n, n, 7, padding=9, dilation=3) for n in widths)
        self.last = nn.Conv1d(32, 1, 7, padding=3)

    def forward(self, mel: Tensor) -> Tensor:
        x = self.first(mel)
        for up, block in zip(self.ups, self.blocks, strict=True):
            x = up(functional.leaky_relu(x, 0.1))
            x = x + block(x + x.sin() ** 2)
        return self.last(x).tanh()


class KeywordSpotter(nn.Module):
    """From the waveform, by way of a spectrogram."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(400))
        self.bands = nn.Parameter(torch.rand(201, 64))
        self.reader = nn.GRU(64, 128, batch_first=True)
        self.head = nn.Linear(128, 12)

    def forward(self, audio: Tensor) -> Tensor:
        spectrum = torch.stft(audio, 400, 160, window=self.window, return_complex=False)
        bands = (spectrum.square().sum(-1).transpose(1, 2) @ self.bands + 1e-3).log()
        return self.head(self.reader(bands)[0].mean(1))


class ClickModel(nn.Module):
    """A DLRM."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(1000, 32) for _ in range(12))
        self.bottom = nn.Sequential(nn.Linear(13, 256), nn.ReLU(), nn.Linear(256, 32))
        self.top = nn.Sequential(nn.Linear(169 + 32, 256), nn.ReLU(), nn.Linear(256, 1))

    def forward(self, dense: Tensor, keys: Tensor) -> Tensor:
        own = self.bottom(dense)
        rows = torch.stack([own, *(table(keys[:, i]) for i, table in enumerate(self.tables))], 1)
        pairs = (rows @ rows.transpose(1, 2)).tril(-1).flatten(1)
        return self.top(torch.cat([own, pairs], 1)).sigmoid().squeeze()
