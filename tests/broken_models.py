from nightcast.models.networks.linear import Linear


class Broken(Linear):
    def forward(self, batch):
        raise RuntimeError("<b>out of order</b>")
