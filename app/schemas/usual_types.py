"""The event types that have a role by default, without case, spaces or punctuation.

They cover the vocabularies of GA4, Segment, Snowplow, Shopify's web pixels and Google Retail.
"""

from typing import Literal

RoleName = Literal["consumed", "browsed", "rated", "undone", "disliked", "ignored"]
ActionName = Literal["use", "like", "rate", "view", "cart", "wishlist"]

USUAL: dict[tuple[RoleName, ActionName], str] = {
    ("consumed", "use"): """
        purchase purchases purchased buy buys bought order orders ordered sale sales sold
        transaction transactions transactionitem ordercompleted completedorder orderplaced
        placedorder orderedproduct productpurchased checkoutcompleted purchasecomplete
        ecommercepurchase inapppurchase watch watches watched play plays played listen listens
        listened stream streamed read reads download downloaded filedownload mediaplay
        mediacomplete videostart videocomplete videocontentstarted videocontentcompleted
        videoplaybackstarted videoplaybackcompleted
    """,
    ("consumed", "like"): """
        like likes liked love loved thumbsup upvote upvoted favorite favorited favourite
        favourited
    """,
    ("browsed", "view"): """
        view views viewed pv pageview pageviewed productview productviewed viewproduct
        viewedproduct itemview itemviewed viewitem viewcontent screenview detail detailview
        detailpageview click clicks clicked productclick productclicked itemclick listclick
        linkclick selectitem selectcontent selectpromotion promotionclicked promoclick share
        shared productshared cartshared viewcart cartviewed shoppingcartpageview checkout
        begincheckout checkoutstart checkoutstarted startedcheckout initiatecheckout
        checkoutprogress checkoutstep checkoutstepviewed checkoutstepcompleted addpaymentinfo
        addshippinginfo paymentinfoentered paymentinfosubmitted checkoutaddressinfosubmitted
        checkoutcontactinfosubmitted checkoutshippinginfosubmitted generatelead
    """,
    ("browsed", "cart"): """
        cart addtocart addedtocart addcart cartadd basket addtobasket addtobag productadded
        addedproduct productaddedtocart wishlistproductaddedtocart
    """,
    ("browsed", "wishlist"): """
        wishlist addtowishlist addedtowishlist addtolist wishlistadd productaddedtowishlist fav
        bookmark bookmarked
    """,
    ("rated", "rate"): """
        rating ratings rate rated review reviews reviewed productreviewed productrated
    """,
    ("undone", "use"): """
        refund refunds refunded orderrefunded refundedorder return returns returned orderreturned
        productreturned cancel cancelled canceled cancellation ordercancelled ordercanceled
        cancelledorder canceledorder
    """,
    ("undone", "like"): """
        unlike unliked unfavorite unfavorited unfavourite unfavourited
    """,
    ("undone", "cart"): """
        removefromcart removedfromcart cartremove removefrombasket removefrombag productremoved
        removedproduct productremovedfromcart
    """,
    ("undone", "wishlist"): """
        removefromwishlist removedfromwishlist wishlistremove productremovedfromwishlist unfav
        unbookmark
    """,
    ("disliked", "use"): """
        dislike dislikes disliked thumbsdown downvote downvoted notinterested hide hidden
    """,
    ("ignored", "view"): """
        impression impressions productimpression shown skip skips skipped viewitemlist
        productlistviewed productlistfiltered listview collectionviewed categorypageview
        homepageview viewcategorypage viewhomepage viewedproductcategory viewpromotion
        promotionviewed promoview promotionoffered promotionnotoffered search searchsubmitted
        productssearched viewsearchresults orderupdated trnserror couponentered couponapplied
        coupondenied couponremoved pageping scroll videoprogress sessionstart firstvisit firstopen
        userengagement login signup formstart formsubmit alertdisplayed
    """,
}
