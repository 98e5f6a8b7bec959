"""The recipe that ai-edge-quantizer has no name for."""

from ai_edge_quantizer import qtyping, recipe, recipe_manager


def float16_weights():
    manager = recipe_manager.RecipeManager()
    manager.add_weight_only_config(
        regex=".*",
        operation_name=qtyping.TFLOperationName.ALL_SUPPORTED,
        num_bits=16,
        algorithm_key=recipe.AlgorithmName.FLOAT_CASTING,
    )
    return manager.get_quantization_recipe()
