"""What a request can name: backbones, base sets, name encoders, feature spaces and data sets."""
